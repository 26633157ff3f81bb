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

// all is in the order of asking. GraphQL is early, since an answer that holds
// data has done something, whatever else it says. Shopify, which states a cost
// beside the data, makes that check itself.
var all = []provider{
	shopify, graphQL, noryo, kard, gitHub, discord, openAI, anthropic, google, aws, salesforce,
	stripe, cloudflare, okta, hubSpot, xero, strava, kong,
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
	// RetryAfter is the wait that the headers ask for, and Timed says that they name one.
	RetryAfter time.Duration
	Timed      bool
	// Exhausted says that the headers state a quota with nothing left.
	Exhausted bool

	answer *graphQLAnswer
}

// parse fills in the fields that the body has. One of another type is skipped.
func parse[Fields any](r *Response) (fields Fields) {
	_ = json.Unmarshal(r.Body, &fields)
	return fields
}

// Cause is a provider's reason for a response.
type Cause int

// The causes. All but the last two promise that nothing was done.
const (
	Unexplained    Cause = iota
	RateLimited          // too many requests, or too much cost, in some time
	Ramped               // traffic grew too fast
	TooManyOpen          // too many requests at once
	Busy                 // the server or one object is busy, whatever our rate
	TooLarge             // the request exceeds a whole quota
	AccountStopped       // the account is inactive, or out of money
	Uncounted            // rejected before the limiter counted it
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
func RetryAfter(header http.Header, now time.Time) (wait time.Duration, stated bool) {
	for _, p := range all {
		if milliseconds, ok := dialect.Number(first(header, p.waitHeader)); ok {
			return dialect.Duration(milliseconds / 1000), true
		}
	}
	return dialect.RetryAfter(header, now)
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
	if strings.EqualFold(first(header, "Idempotent-Replayed"), "true") {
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

// first is Header.Get for a name that is already in canonical form.
func first(header http.Header, name string) string {
	if values := header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
