// Package admit decides when each request may leave. It has the queues, the
// timer and the lock, and knows nothing of HTTP.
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

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Config describes a Gate.
type Config struct {
	// Share, if set, makes each scope's limiter in place of a local one. The
	// limiter calls wake, under no lock, when Check may have a new answer.
	Share func(key, label, host string, limits *limit.Config, wake func()) Limiter
	// WatchRates makes Report return the changes of rate.
	WatchRates bool
	// OnHold, if set, hears when what holds a scope's calls back has changed.
	OnHold func(State)
}

// Gate is safe for concurrent use. An idle one runs no goroutine.
type Gate struct {
	config  Config
	started time.Time
	// rerouting keeps an older routing from overwriting a newer.
	rerouting sync.Mutex
	open      context.Context
	endOpen   func()

	mu     sync.Mutex
	scopes map[Name]*scope
	recent list.List // of *scope, the latest used first
	lines  map[lineKey]*line
	alarms ranking[*scope]
	timer  *time.Timer
	latest *Attempt
	calls  uint64
	queued int
	kinds  map[uint64]*trips
	// news is what OnHold has yet to hear.
	news []State
	// drained is nil until Shutdown, and closed when the last attempt has left.
	drained chan struct{}
	// lastUsed is the scopes of the latest attempt.
	lastUsed [MaxClaims]*scope
	// pendingSpace spares dispatch an allocation.
	pendingSpace [MaxClaims]*scope
}

// New returns a Gate with no scopes.
func New(config Config) *Gate {
	g := &Gate{config: config, started: time.Now(), scopes: map[Name]*scope{}, lines: map[lineKey]*line{}, kinds: map[uint64]*trips{}}
	g.open, g.endOpen = context.WithCancel(context.Background())
	return g
}

// Now is the clock that the limiters are given.
func (g *Gate) Now() limit.Instant { return limit.Instant(time.Since(g.started).Seconds()) }

func (g *Gate) timeOf(at limit.Instant) time.Time { return g.started.Add(at.Sub(0).Duration()) }

func (g *Gate) instantOf(t time.Time) limit.Instant { return limit.Instant(t.Sub(g.started).Seconds()) }

// Admit blocks until the attempt may leave. With no error, Report must
// follow, and the places be given to Release when the response's body is closed.
func (g *Gate) Admit(ctx context.Context, a *Attempt) (Places, error) {
	a.deadline = never
	if deadline, timed := ctx.Deadline(); timed {
		a.deadline = g.instantOf(deadline)
	}
	if a.History.NotBefore > 0 {
		if err := g.sitOut(ctx, a); err != nil {
			return nil, err
		}
	}
	if a.claims = a.Request.Claims(a.claims[:0]); g.arrive(a) {
		g.await(ctx, a)
		a.Waited += g.Now().Sub(a.arrivedAt).Duration()
	}
	return a.places, a.err
}

// arrive decides an attempt, or leaves it in a queue.
func (g *Gate) arrive(a *Attempt) (queued bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.ready, a.places = nil, nil; g.drained != nil {
		a.err = call.ErrShutDown
		return false
	}
	now := g.Now()
	g.evict(now)
	if a.retry = a.History.Call != 0; !a.retry {
		g.calls++
		a.History.Call = g.calls
	}
	a.order, a.arrivedAt = a.History.Call, now
	g.enter(a)
	g.stake(now, a, a.claims)
	if a.deadline != never {
		a.patience = g.leaveBy(now, a).Sub(now)
	}
	g.lastUsed = a.lineKey().scopes
	if !g.admitAtOnce(now, a) {
		if heldBy := g.enqueue(a); !a.joinsCrowd() {
			g.dispatch(now, heldBy)
		}
	}
	// A retry keeps its call's place, so only a first attempt is known to be last.
	if a.phase != waiting || !a.retry && g.shed(now, a, a.line.heldBy.queue.held[a.Priority]-1) {
		return false
	}
	// Only a call that has to wait is worth an allocation.
	a.ready, a.Queued = make(chan struct{}), true
	return true
}

// crowd is a line so long that one more call tells the models nothing.
const crowd = 1000

// joinsCrowd says that a queued attempt changes nothing for the others, and needs no timer. Asking
// the models would double its goroutine's stack, which is a quarter of what a waiting call costs.
func (a *Attempt) joinsCrowd() bool {
	return len(a.line.attempts) > crowd && !a.retry && a.deadline == never
}

// await returns when a queued attempt has been decided.
func (g *Gate) await(ctx context.Context, a *Attempt) {
	for until, queued := a.AdmitBy, true; queued; until, queued = g.giveUp(ctx, a) {
		var expired <-chan time.Time
		if !until.IsZero() {
			expired = time.After(time.Until(until))
		}
		select {
		case <-a.ready:
			return
		case <-ctx.Done():
		case <-expired:
		}
	}
}

// giveUp fails a queued attempt, unless its time has been put off.
func (g *Gate) giveUp(ctx context.Context, a *Attempt) (until time.Time, putOff bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.phase != waiting {
		return until, false
	}
	now, cause := g.Now(), ctx.Err()
	if until = a.AdmitBy.Add(a.excused()); cause == nil && time.Until(until) > 0 {
		return until, true
	}
	if !errors.Is(cause, context.Canceled) {
		cause = g.late(now, a, cause != nil)
	}
	heldBy := g.dequeue(a)
	g.decide(now, a, cause)
	// The next in line may cost less.
	g.dispatch(now, heldBy)
	return until, false
}

// sitOut holds one call back, outside any queue, so that it holds up no other.
func (g *Gate) sitOut(ctx context.Context, a *Attempt) error {
	now, until := g.Now(), a.History.NotBefore
	if until >= a.deadline {
		return call.Late{ReadyAt: g.timeOf(until), Deadline: true}
	}
	pause := until.Sub(now).Duration()
	if !a.AdmitBy.IsZero() {
		pause = min(pause, time.Until(a.AdmitBy))
	}
	select {
	case <-time.After(pause):
	case <-g.open.Done():
	case <-ctx.Done():
	}
	a.Waited += g.Now().Sub(now).Duration()
	return ctx.Err()
}
