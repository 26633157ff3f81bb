package batch

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

// Reader says what an API's answers mean, where their statuses do not tell all.
type Reader interface {
	// Read is given each final answer that arrived whole, and must be safe for
	// concurrent use. It must not change or keep the answer.
	Read(Answer) Reading
	// Rules is any text that changes when Read's results may. A run with new
	// rules has the stored answers read again, and sends nothing for them.
	Rules() string
}

// Answer is a response of up to 8 MiB, with any compression undone.
type Answer struct {
	Status int
	// Header is nil for a stored answer that was not in doubt, whose headers are not kept.
	Header http.Header
	Body   []byte
	// Elements is how many the request's pack held, or zero if it was no pack.
	Elements int

	_ [0]func()
}

// Reading is what a [Reader] makes of an answer. The zero value leaves it to the built-in rules.
type Reading struct {
	// Verdict is Answered if a 2xx is a success, and Hopeless if it is a
	// rejection. With any status, Refused and NotProcessed make the items
	// NotSent, and Failed makes them Unknown. None causes another attempt.
	Verdict throttle.Verdict
	// Reason explains a verdict other than Answered.
	Reason string
	// Failures are the elements of a pack that the answer names. If it is nil, [Pack.Failures] is asked.
	Failures []Failure
	// Picks become [Result.Picks]. Each has one value, or one for each element of the pack.
	Picks map[string][]json.RawMessage

	_ [0]func()
}

// clientOptions is what a paced client's transport tells of itself, in types that package call cannot name.
type clientOptions interface {
	// Judge may be nil.
	Judge() throttle.Judge
	WaitLimit() time.Duration
}
