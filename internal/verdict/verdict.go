// Package verdict says what a response means, in two steps.
//
// [Of] gives the verdict that the pacer and the retry loop obey, from the
// headers and the little that can be read ahead of the caller. Whoever wants to
// know what became of the work then reads an [Answer], and asks [Judge].
package verdict

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
)

// Kind is what became of the request. Package throttle exports the same values.
type Kind uint8

// The kinds.
const (
	Undecided    Kind = iota // not judged
	Answered                 // the response is the result, be it a success or a rejection
	Refused                  // a limiter turned it away: slow down, and resend
	NotProcessed             // turned away for another reason: resend, and keep the rate
	Hopeless                 // turned away, and waiting will not help
	Failed                   // the server could not answer, and may have done the work
)

// Verdict is what a response means for pacing and for retrying.
type Verdict struct {
	Kind Kind
	// Unprocessed promises that nothing was done, whatever the status. A 503
	// with Retry-After is Refused, but makes no such promise.
	Unprocessed bool
	// Final forbids another attempt.
	Final bool
	// Replayed says that an error is the stored answer to an earlier attempt under the same key.
	Replayed bool
	// Account says that a Hopeless or Answered error is about the account or
	// its credential, so that any other request would draw it too.
	Account bool
	// MayPass says that such an error is worded as a passing limit's also is.
	MayPass bool
	// Decided says that the user's judge gave the verdict.
	Decided bool
	// Free says that the request was not counted against a quota.
	Free bool

	// Ramped says that the refusal came from a limit on growth.
	Ramped bool
	// BindsScope says that, by the provider's own word, the wait binds every
	// call on the key or account, and not this one alone.
	BindsScope bool
	// TooManyOpen says that the refusal is for the number of open requests.
	TooManyOpen bool
	// Overloaded marks a Failed that our own load may have caused: a 502, a 504 or a bare 503.
	Overloaded bool

	// RetryAfter is the wait that the server asked for in so many words, and
	// Wait is that or else the time until the exhausted quota renews.
	RetryAfter, Wait time.Duration
	Readings         []limit.Reading
	// Division is how the response shows the server to divide its limits, or nil.
	Division *provider.Division
}
