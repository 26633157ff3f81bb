// Package dialect reads the ways in which servers state their limits.
package dialect

import (
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Reader reads one dialect. clock is the server's time, for absolute resets.
type Reader func(header http.Header, clock time.Time) []limit.Reading

// A dialect is one entry here.
var builtIn = []Reader{
	noryo,
	shopify,
	structured,
	fields{limit: "Ratelimit-Limit", remaining: "Ratelimit-Remaining", resets: []string{"Ratelimit-Reset"}, policy: "Ratelimit-Policy"}.read,
	fields{
		limit: "X-Ratelimit-Limit", remaining: "X-Ratelimit-Remaining", resets: []string{"X-Ratelimit-Reset-After", "X-Ratelimit-Reset"},
		partitions: []string{"X-Ratelimit-Resource", "X-Ratelimit-Bucket"},
	}.read,
	fields{limit: "X-Ratelimit-Limit-Requests", remaining: "X-Ratelimit-Remaining-Requests", resets: []string{"X-Ratelimit-Reset-Requests"}}.read,
	fields{
		limit: "Anthropic-Ratelimit-Requests-Limit", remaining: "Anthropic-Ratelimit-Requests-Remaining",
		resets: []string{"Anthropic-Ratelimit-Requests-Reset"},
	}.read,
}

const (
	maxCount = 1e9
	// maxField is the longest header that is parsed, in bytes.
	maxField = 1024
)

// Read returns every believable quota that the headers state. A custom dialect
// that finds one speaks for the whole response.
func Read(header http.Header, now time.Time, custom []Reader) []limit.Reading {
	if cached(header) {
		return nil
	}
	clock := serverClock(header, now)
	for _, readers := range [][]Reader{custom, builtIn} {
		var readings []limit.Reading
		for _, read := range readers {
			for _, reading := range read(header, clock) {
				if believable(reading) {
					readings = append(readings, reading)
				}
			}
		}
		if readings != nil {
			return readings
		}
	}
	return nil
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
	age, _ := number(header.Get("Age"))
	return age > 0 || header.Get("X-From-Cache") != ""
}

func serverClock(header http.Header, now time.Time) time.Time {
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		return date
	}
	return now
}

func believable(r limit.Reading) bool {
	switch {
	case r.Limit < 0 || r.Limit > maxCount || r.Remaining < 0 || r.Remaining > maxCount || r.Reset < 0 || r.Window < 0:
		return false
	case r.Limit > 0 && (r.Limit < 1 || r.Remaining > r.Limit):
		return false
	case r.PolicyOnly:
		return r.Limit > 0 && r.Window > 0
	}
	// A bucket's refill is guessed from its size, so it needs one.
	return r.Precision > 0 || r.Limit >= 2
}

// NoryoSandbox is the bucket that Noryo publishes: 60 at once, and 5 a second.
var NoryoSandbox = limit.Reading{Name: "noryo", PerCredential: true, Limit: 60, Window: 12}

func noryo(header http.Header, _ time.Time) []limit.Reading {
	size, sized := number(header.Get("Noryo-Ratelimit-Limit"))
	remaining, counted := number(header.Get("Noryo-Ratelimit-Remaining"))
	if !sized || !counted {
		return nil
	}
	reading := NoryoSandbox
	if size != reading.Limit {
		reading.Limit, reading.Window = size, 0
	}
	reading.Remaining = remaining
	return []limit.Reading{reading}
}

func shopify(header http.Header, _ time.Time) []limit.Reading {
	usedText, sizeText, _ := strings.Cut(header.Get("X-Shopify-Shop-Api-Call-Limit"), "/")
	used, counted := number(usedText)
	size, sized := number(sizeText)
	if !sized || !counted {
		return nil
	}
	return []limit.Reading{{Name: "shopify", Limit: size, Remaining: size - used}}
}
