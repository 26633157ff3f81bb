package retry

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
)

// Every *Error matches exactly one of these under errors.Is.
var (
	// ErrNotSent means that no attempt was processed: each was refused or never
	// left. A base transport can wrap it to say so of its own failure.
	ErrNotSent = errors.New("not sent")
	// ErrUnknown means that an attempt was sent and may have been processed.
	ErrUnknown = errors.New("sent, result unknown")
)

// Error is a call that ended without a response to trust.
type Error struct {
	// Key is the idempotency key to resend with, if the call had one.
	Key string
	// Attempts counts the attempts that got past the pacer.
	Attempts int
	// Err is the last cause.
	Err error

	// settled is ErrNotSent or ErrUnknown. In an Error that is made by hand, Err decides.
	settled error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%v (attempts: %d): %v", e.kind(), e.Attempts, e.Err)
}

// Unwrap returns the cause, so that context errors still match.
func (e *Error) Unwrap() error {
	// What the cause says of one attempt must not be taken for the whole call.
	if unknown := e.Is(ErrUnknown); unknown && errors.Is(e.Err, ErrNotSent) || !unknown && errors.Is(e.Err, ErrUnknown) {
		return nil
	}
	return e.Err
}

// Is matches ErrNotSent or ErrUnknown, and whatever else the cause matches.
func (e *Error) Is(target error) bool {
	if target == ErrNotSent || target == ErrUnknown {
		return target == e.kind()
	}
	return errors.Is(e.Err, target)
}

// Timeout says whether the cause is a timeout, which url.Error passes on.
func (e *Error) Timeout() bool { return call.IsTimeout(e.Err) }

func (e *Error) kind() error {
	switch {
	case e.settled != nil:
		return e.settled
	case errors.Is(e.Err, ErrUnknown):
		return ErrUnknown
	}
	return ErrNotSent
}

// After says how long to wait before a call that failed with err is worth
// making again. It knows that of a call that could not make its deadline, of
// one whose server is shut, and of a refusal from client.ResponseError. It
// returns false for any other error, and for any that matches ErrUnknown.
func After(err error) (time.Duration, bool) {
	var at time.Time
	if late, is := errors.AsType[call.Late](err); is {
		at = late.ReadyAt
	} else if shut, is := errors.AsType[call.Shut](err); is {
		at = shut.Reopens
	}
	if at.IsZero() || errors.Is(err, ErrUnknown) {
		return 0, false
	}
	return max(0, time.Until(at)), true
}

// bare removes the wrappers that add nothing, or that would quote a URL and its query.
func bare(err error) error {
	if held, ok := errors.AsType[call.HeldBack](err); ok {
		err = held.Cause
	}
	for {
		quoting, ok := errors.AsType[*url.Error](err)
		if !ok || quoting.Err == nil {
			return err
		}
		err = quoting.Err
	}
}
