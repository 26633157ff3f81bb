package throttle

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/queue"
)

var errWaitLimit = errors.New("the wait limit passed before a slot was free")

// attempt is one request on its way through a scope.
type attempt struct {
	req    *http.Request
	scope  *scope
	waited time.Duration
	grant
}

// grant is a scope's answer to an attempt.
type grant struct {
	decided    bool
	err        error
	ticket     limit.Ticket
	admittedAt limit.Instant
}

// waiter is a queued attempt. Transport.mu guards it until ready is closed.
type waiter struct {
	attempt
	entry queue.Entry[*waiter]
	ready chan struct{}
}

// admit blocks until the attempt may go. Nobody holds a future slot, so a
// change of rate reaches every waiter, and one that leaves has nothing to refund.
func (t *Transport) admit(a *attempt, state *call.State) error {
	ctx, from := a.req.Context(), t.originOf(a.req)
	priority := priorityOf(ctx)

	t.mu.Lock()
	queuedAt := t.now()
	t.evict(queuedAt)
	if state.Order == 0 {
		t.calls++
		state.Order = t.calls
	}
	a.scope = t.scopeFor(queuedAt, t.familyOf(from), a.req)
	first := a.scope.queue.Len() == 0
	if first {
		a.grant = t.tryAdmit(queuedAt, a.scope, 1)
	}
	if a.decided {
		t.mu.Unlock()
		return a.err
	}
	// Only a call that has to wait is worth an allocation.
	w := &waiter{attempt: *a, ready: make(chan struct{})}
	w.entry = queue.Entry[*waiter]{Value: w, Class: int(Urgent - priority), Order: state.Order}
	a.scope.queue.Push(&w.entry)
	if !first {
		t.dispatch(queuedAt, a.scope)
	}
	if w.decided {
		t.mu.Unlock()
		a.grant = w.grant
		return a.err
	}
	t.mu.Unlock()

	err := t.await(ctx, w, state.AdmitBy)
	*a = w.attempt
	a.waited = t.now().Sub(queuedAt).Duration()
	if t.config.OnWait != nil {
		t.config.OnWait(ctx, Wait{Scope: a.scope.name, Host: a.req.URL.Host, Priority: priority, Duration: a.waited})
	}
	return err
}

func (t *Transport) await(ctx context.Context, a *waiter, deadline time.Time) error {
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	var cause error
	select {
	case <-a.ready:
		return a.err
	case <-ctx.Done():
		cause = ctx.Err()
	case <-expired:
		cause = errWaitLimit
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if a.decided {
		return a.err
	}
	a.scope.queue.Remove(&a.entry)
	if a.scope.queue.Len() == 0 && a.scope.timer != nil {
		a.scope.timer.Stop()
	}
	return cause
}

// dispatch admits waiters until the limit or the cap says no.
func (t *Transport) dispatch(now limit.Instant, s *scope) {
	for queued := s.queue.Len(); queued > 0; queued-- {
		answer := t.tryAdmit(now, s, queued)
		if !answer.decided {
			return
		}
		next := s.queue.Pop().Value
		next.grant = answer
		close(next.ready)
	}
}

// tryAdmit answers the first of the queued calls, or else arranges to be asked again.
func (t *Transport) tryAdmit(now limit.Instant, s *scope, queued int) grant {
	if t.full(s.family) {
		if !s.blocked {
			s.blocked, s.family.blocked = true, append(s.family.blocked, s)
		}
		return grant{}
	}
	var ticket limit.Ticket
	demand := limit.Demand{Backlog: queued}
	hold, err := s.limiter.Check(now, demand)
	if hold.Wait > 0 {
		t.wakeIn(s, hold.Wait)
		return grant{}
	}
	if err == nil {
		ticket = s.limiter.Spend(now, demand)
		s.inFlight++
		if t.config.MaxInFlight > 0 {
			s.open++
			s.family.open++
		}
	}
	return grant{decided: true, err: err, ticket: ticket, admittedAt: now}
}

func (t *Transport) wakeIn(s *scope, seconds limit.Seconds) {
	switch {
	case seconds == limit.Forever:
	case s.timer != nil:
		s.timer.Reset(seconds.Duration())
	default:
		s.timer = time.AfterFunc(seconds.Duration(), func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.dispatch(t.now(), s)
		})
	}
}

func (t *Transport) full(f *family) bool {
	return t.config.MaxInFlight > 0 && f.open >= t.config.MaxInFlight
}

// release frees an attempt's place under MaxInFlight.
func (t *Transport) release(s *scope) {
	if t.config.MaxInFlight == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f := s.family
	s.open--
	f.open--
	for len(f.blocked) > 0 && !t.full(f) {
		next := f.blocked[0]
		next.blocked, f.blocked = false, f.blocked[1:]
		t.dispatch(t.now(), next)
	}
}

// settle feeds an outcome to the scope that it turns out to belong to.
func (t *Transport) settle(a *attempt, outcome limit.Outcome) {
	t.mu.Lock()
	now, from, f := t.now(), a.scope, a.scope.family
	outcome.RoundTrip = now.Sub(a.admittedAt)
	from.inFlight--
	moved := f.router.Learn(a.req, outcome.Readings)
	owner := from
	if outcome.Result != limit.Unsent {
		if moved || f.divided {
			owner = t.scopeFor(now, f, a.req)
		}
		owner.sent++
	}
	if outcome.Result == limit.Refused {
		owner.refused++
	}
	f.divided = f.divided || moved

	if owner == from {
		from.limiter.Observe(now, a.ticket, outcome)
	} else {
		// The old scope's other requests in flight probably belong here too.
		f.strays = from.inFlight
		from.limiter.Observe(now, a.ticket, limit.Outcome{Result: limit.Free})
		owner.limiter.Observe(now, owner.limiter.Join(now, a.admittedAt, limit.Demand{}), outcome)
		f.strayedFrom = from
	}
	if f.strayedFrom == from {
		f.strays = min(f.strays, from.inFlight)
	}
	if moved {
		t.reroute(now, from)
	}
	t.dispatch(now, owner)
	if owner != from {
		t.dispatch(now, from)
	}

	var change RateChange
	changed := false
	if t.config.OnRateChange != nil {
		change, changed = owner.rateChange(now)
	}
	t.mu.Unlock()
	if changed {
		t.config.OnRateChange(change)
	}
}

// reroute moves a scope's waiters to where the router now sends them.
func (t *Transport) reroute(now limit.Instant, from *scope) {
	waiting := from.queue
	from.queue = queue.Queue[*waiter]{}
	touched := map[*scope]bool{}
	for waiting.Len() > 0 {
		a := waiting.Pop().Value
		a.scope = t.scopeFor(now, from.family, a.req)
		a.scope.queue.Push(&a.entry)
		touched[a.scope] = true
	}
	for s := range touched {
		t.dispatch(now, s)
	}
}
