// Package call carries the state of one call between the layers, which do not
// import one another, and between the client and the batch runner.
package call

import (
	"context"
	"errors"
	"time"
)

// ErrHeldBack, wrapped in an error from a base transport, proves that the
// request never left and that trying again is pointless.
var ErrHeldBack = errors.New("request held back")

// ErrRepeat, wrapped in an error, says that the call repeats a write whose result is unknown.
var ErrRepeat = errors.New("this repeat was not sent")

// Watch follows a call from outside. Its functions run on the calling
// goroutine, and either may be nil.
type Watch struct {
	// BeforeSend runs for each attempt once its slot is granted. An error
	// gives the slot back and ends the call with that attempt unsent.
	BeforeSend func() error
	// Retrying runs when an attempt has ended and another will follow the pause.
	// uncertain says whether any attempt so far may have been processed.
	Retrying func(uncertain bool, pause time.Duration)
	// Journaled says that the caller keeps its own record of unknown writes, and
	// sends one again only on purpose. The client then remembers none of them.
	Journaled bool
}

type watchKey struct{}

// WithWatch attaches w to the calls made with the returned context.
func WithWatch(ctx context.Context, w *Watch) context.Context {
	return context.WithValue(ctx, watchKey{}, w)
}

// WatchFrom returns the context's Watch, or nil.
func WatchFrom(ctx context.Context) *Watch {
	w, _ := ctx.Value(watchKey{}).(*Watch)
	return w
}

// Paced is implemented by the transport that package client builds.
type Paced interface {
	// KeysHonored says whether the API was declared to honour idempotency keys.
	KeysHonored() bool
	// RepeatableWrites says whether every write was declared harmless to repeat.
	RepeatableWrites() bool
	// KeyHeader names the header that carries the idempotency key.
	KeyHeader() string
	// Forecast is how long that many more calls should take at the limit.
	Forecast(calls int) time.Duration
	// Pace returns the sustained rate allowed now, which is +Inf if nothing
	// bounds it, and the number of calls waiting for a slot.
	Pace() (perSecond float64, queued int)
	// Queued is that number alone, and is cheap enough to ask after each call.
	Queued() int
}

type repeatableKey struct{}

// WithRepeatable marks the writes made with the returned context as harmless to repeat.
func WithRepeatable(ctx context.Context) context.Context {
	return context.WithValue(ctx, repeatableKey{}, true)
}

// IsRepeatable says whether ctx carries WithRepeatable's mark.
func IsRepeatable(ctx context.Context) bool { return ctx.Value(repeatableKey{}) != nil }
