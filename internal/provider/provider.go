// Package provider holds what is particular to each API, one file for each:
// the headers in which it states its limits, what it keeps them for, and how it
// words a refusal.
//
// A provider is recognised from its responses, by a header of its own or by a
// parsed field of the body. A word found anywhere in a body proves nothing,
// since an error can quote the user's own text.
package provider

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// provider is one API. It sets only the fields that it needs.
type provider struct {
	// Any of the headers in marks shows a response to be in its dialect, which read then reads.
	marks []string
	read  dialect.Reader
	// explain says what an error or a GraphQL answer means, or returns the zero Finding.
	explain func(*Response) Finding
	// division is that of a marked response. divide finds one by other signs, or returns nil.
	division *Division
	divide   func(http.Header) *Division
	// waitHeader gives a refusal's wait in milliseconds, and adviceHeader says whether to resend.
	waitHeader, adviceHeader string
}

// all is in the order of asking. Work done comes early, since it outweighs
// whatever else an answer says. Shopify, which states a cost beside GraphQL's
// data, makes that check itself.
var all = []provider{
	shopify, worked, coded, gRPC, noryo, kard, gitHub, discord, openAI, anthropic, google, aws,
	stripe, cloudflare, meta, telegram, binance, adyen, amazon, okta, hubSpot, xero, strava, kong,
}

// Lengths of windows, in seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

// Response is what a provider is shown of one.
type Response struct {
	Status int
	Header http.Header
	// Body is the start of the body, decoded, if GraphQL is set or BodyMatters.
	Body    []byte
	GraphQL bool
	// Read says that the request's method changes nothing.
	Read bool
	// RetryAfter is the wait that the headers ask for, and Timed says that they name one.
	RetryAfter time.Duration
	Timed      bool
	// Exhausted says that the headers state a quota with nothing left.
	Exhausted bool

	answer *graphQLAnswer
}

// parse fills in the fields that the body has. One of another type is skipped.
func parse[Shape any](r *Response) (fields Shape) {
	_ = json.Unmarshal(r.Body, &fields)
	return fields
}

// Cause is a provider's reason for a response.
type Cause int

// The causes. All but the last three promise that nothing was done.
const (
	Unexplained    Cause = iota
	RateLimited          // too many requests, or too much cost, in some time
	Ramped               // traffic grew too fast
	TooManyOpen          // too many requests at once
	Busy                 // the server or one object is busy, whatever our rate
	TooLarge             // the request exceeds a whole quota
	AccountStopped       // the account is inactive, or out of money
	OutOfQuota           // the same, or else only too fast: time will tell
	Uncounted            // rejected before the limiter counted it
	Strained             // too fast, but the work may have been done
	Executed             // some of the work was done, whatever the status
)

// Finding is what a provider makes of a response.
type Finding struct {
	Cause Cause
	// BindsScope says that the wait binds every call on the key or account.
	BindsScope bool
	// RetryAfter is a wait that the body or the provider's manual asks for, and
	// Wait is one that follows from a balance. A wait in the headers beats both.
	RetryAfter, Wait time.Duration
	// Readings are the quotas that the body states.
	Readings []limit.Reading
	// Division is set where the body proves more than the headers do.
	Division *Division
}

// BodyMatters says whether any provider explains this status in its body.
func BodyMatters(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooManyRequests,
		http.StatusServiceUnavailable, statusBandwidthExceeded, statusOverloaded:
		return true
	}
	return false
}

// Explain returns the finding of the first provider that recognises the response.
func Explain(r *Response) Finding {
	for _, p := range all {
		if p.explain == nil {
			continue
		}
		if finding := p.explain(r); finding.Cause != Unexplained || finding.Readings != nil {
			return finding
		}
	}
	return Finding{}
}

// Read returns every believable quota that the headers state. A custom dialect
// that finds one speaks for the whole response.
func Read(header http.Header, now time.Time, custom []dialect.Reader) []limit.Reading {
	readings := dialect.Read(header, now, custom, readMarked)
	if len(custom) == 0 {
		countGitHubPoints(readings)
	}
	return readings
}

func (p *provider) isMarked(header http.Header) bool {
	return slices.ContainsFunc(p.marks, func(mark string) bool { return header[mark] != nil })
}

func readMarked(header http.Header, clock time.Time) (readings []limit.Reading) {
	for i := range all {
		if p := &all[i]; p.isMarked(header) {
			readings = append(readings, p.read(header, clock)...)
		}
	}
	return readings
}

// RetryAfter returns the wait that the headers ask for, and whether they name one.
// One in milliseconds holds unless it is zero, or Retry-After is more than its rounding up.
func RetryAfter(header http.Header, now time.Time) (wait time.Duration, stated bool) {
	wait, stated = dialect.RetryAfter(header, now)
	for _, p := range all {
		milliseconds, _ := dialect.Number(first(header, p.waitHeader))
		if fine := dialect.Duration(milliseconds / 1000); fine > 0 && fine+time.Second > wait {
			return fine, true
		}
	}
	return wait, stated
}

// Instruction is a server's own word on sending a request again.
type Instruction int

// The instructions.
const (
	NoInstruction Instruction = iota
	Resend
	DoNotResend
)

// Advice returns the instruction in an error's headers.
func Advice(header http.Header) Instruction {
	// A stored error would only be replayed again.
	if IsReplay(header) {
		return DoNotResend
	}
	for _, p := range all {
		switch strings.ToLower(first(header, p.adviceHeader)) {
		case "true":
			return Resend
		case "false":
			return DoNotResend
		}
	}
	return NoInstruction
}

// IsReplay says whether the server took a response from its store of keys.
func IsReplay(header http.Header) bool {
	return strings.EqualFold(first(header, "Idempotent-Replayed"), "true")
}

// first is Header.Get for a name that is already in canonical form.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
