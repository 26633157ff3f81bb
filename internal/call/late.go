package call

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrShutDown ends the calls that are queued, pausing or made after a shutdown.
var ErrShutDown = errors.New("the client is shut down")

// Late ends a call whose turn does not come in time.
type Late struct {
	// ReadyAt is when its turn was expected, and so when it is worth making again.
	ReadyAt time.Time
	// Deadline says that the time was its context's. Otherwise it was State.AdmitBy.
	Deadline bool
}

func (e Late) Error() string {
	turn := e.ReadyAt.Format(time.RFC3339)
	if e.Deadline {
		return fmt.Sprintf("%v: the call's turn, at about %s, leaves no time for an answer", context.DeadlineExceeded, turn)
	}
	return "the call's turn, at about " + turn + ", is later than it may wait"
}

// Unwrap makes a call that fails early match the deadline that it would have met.
func (e Late) Unwrap() error {
	if e.Deadline {
		return context.DeadlineExceeded
	}
	return nil
}
