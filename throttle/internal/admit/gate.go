// Package admit decides when each request may leave. It has the queues, the
// timers and the lock, and knows nothing of HTTP.
//
// An attempt claims a list of scopes, and is admitted when all of them allow
// it at the same moment. Until then it is charged to none. Nobody holds a
// future slot, so a change of rate reaches every waiter, and one that gives up
// has nothing to refund.
package admit

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

var errWaitLimit = errors.New("the wait limit passed before a slot was free")

// Config describes a Gate.
type Config struct {
	// Share, if set, makes each scope's limiter in place of a local one. The
	// limiter calls wake, under no lock, when Check may have a new answer.
	Share func(name, host string, limits *limit.Config, wake func()) Limiter
	// WatchRates makes Report return the changes of rate.
	WatchRates bool
}

// Gate is safe for concurrent use. An idle one runs no goroutine.
type Gate struct {
	config  Config
	started time.Time
	// rerouting keeps an older routing from overwriting a newer.
	rerouting sync.Mutex

	mu     sync.Mutex
	scopes map[Name]*scope
	recent list.List // of *scope, the latest used first
	lines  map[lineKey]*line
	latest *Attempt
	calls  uint64
	// lastUsed is the scopes of the latest attempt.
	lastUsed [MaxClaims]*scope
	// pendingSpace spares dispatch an allocation.
	pendingSpace [MaxClaims]*scope
}

// New returns a Gate with no scopes.
func New(config Config) *Gate {
	return &Gate{config: config, started: time.Now(), scopes: map[Name]*scope{}, lines: map[lineKey]*line{}}
}

// Now is the clock that the limiters are given.
func (g *Gate) Now() limit.Instant { return limit.Instant(time.Since(g.started).Seconds()) }

func (g *Gate) timeOf(at limit.Instant) time.Time { return g.started.Add(at.Sub(0).Duration()) }

// Admit blocks until the attempt may leave. With no error, Report must
// follow, and the places be given to Release when the response's body is closed.
func (g *Gate) Admit(ctx context.Context, a *Attempt) (Places, error) {
	if notBefore := a.History.NotBefore; notBefore > 0 {
		if err := g.sitOut(ctx, a, notBefore); err != nil {
			return nil, err
		}
	}
	claims := a.Request.Claims(a.claimSpace[:0])

	g.mu.Lock()
	now := g.Now()
	g.evict(now)
	if a.History.Call == 0 {
		g.calls++
		a.History.Call = g.calls
	}
	a.order, a.ready, a.places = a.History.Call, nil, nil
	g.enter(a)
	g.stake(now, a, claims)
	g.lastUsed = a.lineKey().scopes
	if !g.admitAtOnce(now, a) {
		g.dispatch(now, g.enqueue(a))
	}
	if a.phase != waiting {
		g.mu.Unlock()
		return a.places, a.err
	}
	// Only a call that has to wait is worth an allocation.
	a.ready = make(chan struct{})
	g.mu.Unlock()

	if cause := await(ctx, a.ready, a.AdmitBy); cause != nil {
		g.giveUp(a, cause)
	}
	a.Queued, a.Waited = true, a.Waited+g.Now().Sub(now).Duration()
	return a.places, a.err
}

// sitOut holds one call back, outside any queue, so that it holds up no other.
func (g *Gate) sitOut(ctx context.Context, a *Attempt, until limit.Instant) error {
	now := g.Now()
	if now >= until {
		return nil
	}
	over := make(chan struct{})
	defer time.AfterFunc(until.Sub(now).Duration(), func() { close(over) }).Stop()
	err := await(ctx, over, a.AdmitBy)
	a.Waited += g.Now().Sub(now).Duration()
	return err
}

func await(ctx context.Context, ready <-chan struct{}, deadline time.Time) error {
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-expired:
		return errWaitLimit
	}
}

// giveUp ends an attempt's wait, unless it was decided meanwhile.
func (g *Gate) giveUp(a *Attempt, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.phase != waiting {
		return
	}
	now, heldBy := g.Now(), g.dequeue(a)
	g.decide(now, a, cause)
	// The next in line may cost less.
	g.dispatch(now, heldBy)
}
