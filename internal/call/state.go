package call

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/verdict"
)

// State is the context of one call's attempts. Package retry makes it, and
// package throttle reports through it.
type State struct {
	context.Context

	// Key is the call's idempotency key, if it has one.
	Key string
	// Attempts counts the attempts that were handed to the base transport.
	Attempts int
	// Uncertain says that an attempt may have been processed without our knowing.
	Uncertain bool
	// AfterWrite says that the call follows a redirect from a write.
	AfterWrite bool
	// Patient lets the pacer put AdmitBy off by the time spent behind calls that are answered.
	Patient bool
	// History is what the pacer remembers of the earlier attempts.
	History History
	// AdmitBy, if set, is when the attempt stops waiting for a slot.
	AdmitBy time.Time
	// Reopen gives a fresh copy of the request's body, or is nil. A write's own GetBody is withheld.
	Reopen func() (io.ReadCloser, error)
	size   *provider.Size

	Report
	Doubter
}

// Doubter is told that a write's result is unknown after all, when its call has ended.
type Doubter interface {
	// Doubt is for a write with no answer. It remembers the write, so that no retry repeats it, and returns the error to report.
	Doubt(cause error) error
	// DoubtAnswer is for one whose answer settles nothing, which is remembered only where keys are ignored.
	DoubtAnswer(status int)
}

// Report is what the pacer found out about the latest attempt.
type Report struct {
	Scope  string
	Waited time.Duration
	// AnswerTime is how long before a deadline an attempt must leave, to be answered.
	AnswerTime time.Duration
	// Open ends when the pacer is shut down.
	Open context.Context
	// Paced says that a pacer has claimed this report. A second one keeps its own.
	Paced bool
	// Traced says, after an error, that the base transport reports each connection it uses.
	Traced  bool
	Judged  bool
	Verdict verdict.Verdict
}

// Size looks at the request's body, once for all of the call's attempts. It
// reads the body, so ask only where a quota needs it, and under no lock.
func (s *State) Size(req *http.Request) provider.Size {
	if s.size == nil {
		reopen := s.Reopen
		if reopen == nil {
			reopen = req.GetBody
		}
		s.size = new(provider.SizeOf(req.ContentLength, reopen))
	}
	return *s.size
}

type stateKey struct{}

// Value implements context.Context.
func (s *State) Value(key any) any {
	if key == (stateKey{}) {
		return s
	}
	return s.Context.Value(key)
}

// StateFrom returns the state of the call that ctx belongs to, or nil.
func StateFrom(ctx context.Context) *State {
	state, _ := ctx.Value(stateKey{}).(*State)
	return state
}

// HeldBack marks a cause with ErrHeldBack and keeps its text.
type HeldBack struct{ Cause error }

func (h HeldBack) Error() string { return h.Cause.Error() }

// Unwrap returns both the mark and the cause.
func (h HeldBack) Unwrap() []error { return []error{ErrHeldBack, h.Cause} }

// Timeout is what url.Error asks of its cause.
func (h HeldBack) Timeout() bool { return IsTimeout(h.Cause) }
