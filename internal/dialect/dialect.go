// Package dialect reads the ways of stating a limit that many servers share.
// Those of one provider are in package provider, which builds on this one.
package dialect

import (
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Reader reads one dialect. clock is the server's time, for absolute resets.
type Reader func(header http.Header, clock time.Time) []limit.Reading

// general are the dialects that belong to no one provider.
var general = []Reader{
	structured,
	Fields{Limit: "Ratelimit-Limit", Remaining: "Ratelimit-Remaining", Resets: []string{"Ratelimit-Reset"}, Policy: "Ratelimit-Policy"}.Read,
	Fields{
		Limit: "X-Ratelimit-Limit", Remaining: "X-Ratelimit-Remaining", Resets: []string{"X-Ratelimit-Reset-After", "X-Ratelimit-Reset"},
		Partitions: []string{"X-Ratelimit-Resource", "X-Ratelimit-Bucket"},
	}.Read,
}

const (
	// Larger counts of requests, and larger amounts of anything, are nonsense.
	maxCount, maxAmount = 1e9, 1e15
	// maxField is the longest header that is parsed, in bytes.
	maxField = 1024
)

// Read returns every believable quota that the headers state, in the general
// dialects or to the providers' reader. A custom dialect that finds one speaks
// for the whole response.
func Read(header http.Header, now time.Time, custom []Reader, providers Reader) (readings []limit.Reading) {
	if cached(header) {
		return nil
	}
	clock, dated := serverClock(header, now)
	collect := func(readers ...Reader) {
		for _, read := range readers {
			for _, reading := range read(header, clock) {
				if reading.ResetAt > 0 && dated {
					reading.Date = unixSeconds(clock)
				}
				if Believable(reading) {
					readings = append(readings, reading)
				}
			}
		}
	}
	if collect(custom...); readings == nil {
		collect(providers)
		collect(general...)
	}
	return readings
}

// MentionsLimit is false only of headers in which no built-in dialect can find a quota.
func MentionsLimit(header http.Header) bool {
	for name := range header {
		if strings.Contains(name, "imit") {
			return true
		}
	}
	return false
}

func cached(header http.Header) bool {
	age, _ := Number(header.Get("Age"))
	return age > 0 || header.Get("X-From-Cache") != ""
}

// serverClock is the response's Date, or now if it has none.
func serverClock(header http.Header, now time.Time) (clock time.Time, dated bool) {
	if values := header["Date"]; len(values) > 0 {
		if date, ok := parseDate(values[0]); ok {
			return date, true
		}
	}
	return now, false
}

// Believable says whether a reading's figures make sense together.
func Believable(r limit.Reading) bool {
	most := maxAmount
	if r.Unit == limit.Requests {
		most = maxCount
	}
	switch {
	case min(r.Limit, r.Remaining, r.Rate, r.Cost, r.Reserved) < 0, max(r.Limit, r.Remaining, r.Rate, r.Cost, r.Reserved) > most, min(r.Reset, r.Window) < 0:
		return false
	case r.Limit > 0 && (r.Limit < 1 || r.Remaining > r.Limit):
		return false
	case r.Unit == limit.OpenRequests:
		return r.Limit > 0
	case r.PolicyOnly:
		return r.Limit > 0 && r.Window > 0 || r.Rate > 0
	}
	// A bucket's refill is guessed from its size, so it needs one.
	return r.Precision > 0 || r.Limit >= 2
}
