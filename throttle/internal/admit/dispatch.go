package admit

import (
	"slices"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// refusingRun is the refusals in a row after which a retry gives way. Fewer are most often the rate's.
const refusingRun = 3

func (a *Attempt) lineKey() lineKey {
	key := lineKey{priority: a.Priority}
	for i := range a.stakes {
		key.scopes[i] = a.stakes[i].scope
	}
	return key
}

// check asks one scope about an attempt. An error ends the attempt.
func (g *Gate) check(now limit.Instant, a *Attempt, stake *stake) (limit.Hold, error) {
	s := stake.scope
	if s.maxOpen > 0 && s.open >= s.maxOpen {
		return limit.Hold{Wait: limit.Forever, Cause: limit.ByOpen}, nil
	}
	if s.limiter == nil {
		return limit.Hold{}, nil
	}
	hold, err := s.limiter.Check(now, a.demand(stake))
	if hold.Reopens > 0 {
		return limit.Hold{}, call.Shut{Reopens: g.timeOf(hold.Reopens)}
	}
	return hold, err
}

// admitAtOnce decides an attempt that nothing holds up, and that passes nobody.
func (g *Gate) admitAtOnce(now limit.Instant, a *Attempt) (decided bool) {
	for i := range a.stakes {
		if !a.stakes[i].scope.queue.empty() {
			return false
		}
		if hold, err := g.check(now, a, &a.stakes[i]); err != nil || hold.Wait > 0 {
			if err != nil {
				g.decide(now, a, err)
			}
			return err != nil
		}
	}
	for i := range a.stakes {
		g.noteFree(now, a.stakes[i].scope)
	}
	g.decide(now, a, g.overdue(now, a))
	return true
}

// decide charges every scope of a waiting attempt or, with an error, none.
func (g *Gate) decide(now limit.Instant, a *Attempt, err error) {
	a.Scope, a.Excused, a.err = a.principal().label, a.excused(), err
	if err == nil {
		for i := range a.stakes {
			stake := &a.stakes[i]
			if stake.scope.limiter != nil {
				stake.ticket = stake.scope.limiter.Spend(now, a.demand(stake))
			}
			if stake.scope.maxOpen > 0 {
				stake.scope.open++
				a.places = append(a.places, stake.scope)
			}
		}
		a.phase, a.admittedAt = inFlight, now
		a.countInFlight()
	} else {
		g.leave(a)
	}
	if a.countWaiting(-1); a.ready != nil {
		close(a.ready)
	}
}

// enqueue puts an attempt in its line, and returns the scope that holds the line.
func (g *Gate) enqueue(a *Attempt) *scope {
	key := a.lineKey()
	l := g.lines[key]
	if l == nil {
		l = &line{lineKey: key, heldBy: key.scopes[len(a.stakes)-1]}
		g.lines[key] = l
	} else {
		l.heldBy.queue.remove(l)
	}
	l.attempts.add(a)
	l.heldBy.queue.add(l)
	a.line = l
	g.queued++
	return l.heldBy
}

// dequeue takes an attempt out of its line, and returns the scope that held the line.
func (g *Gate) dequeue(a *Attempt) *scope {
	l := a.line
	a.line = nil
	g.queued--
	l.heldBy.queue.remove(l)
	if l.attempts.remove(a); len(l.attempts) > 0 {
		l.heldBy.queue.add(l)
	} else {
		delete(g.lines, l.lineKey)
	}
	return l.heldBy
}

// dispatch admits what it can from a scope's queue, and from every queue that
// this sends a line to.
func (g *Gate) dispatch(now limit.Instant, first *scope) {
	for pending := append(g.pendingSpace[:0], first); len(pending) > 0; {
		last := len(pending) - 1
		pending = g.serve(now, pending[last], pending[:last])
	}
}

// serve works through one queue until its scope says no. It adds to pending the
// scopes that it has passed lines on to.
func (g *Gate) serve(now limit.Instant, s *scope, pending []*scope) []*scope {
	for l := s.queue.next(); l != nil; l = s.queue.next() {
		head := l.attempts[0]
		blocker, hold, err := g.blocker(now, head, s)
		switch blocker {
		case nil:
			if err == nil {
				head = g.witness(now, l, s)
				err = g.overdue(now, head)
			}
			if err == nil {
				s.queue.served(l.priority)
			}
			g.dequeue(head)
			g.decide(now, head, err)
		case s:
			if g.noteHold(now, s, hold); g.shed(now, head, 0) {
				continue
			}
			g.wakeIn(s, min(hold.Wait, g.sweep(now, s)))
			return pending
		default:
			s.queue.remove(l)
			l.heldBy = blocker
			blocker.queue.add(l)
			pending = append(pending, blocker)
		}
	}
	s.hold.Wait, s.heldAt = 0, now
	g.wakeIn(s, limit.Forever)
	return pending
}

// witness chooses who goes from a line whose head may. That is the head, unless
// the server is refusing: then only a call that it has not refused can show
// whether it takes nothing, or only not those calls.
func (g *Gate) witness(now limit.Instant, l *line, from *scope) *Attempt {
	head := l.attempts[0]
	if head.principal().refusing < refusingRun {
		return head
	}
	if other := l.leastRefused(); other != head {
		if blocker, _, err := g.blocker(now, other, from); blocker == nil && err == nil {
			return other
		}
	}
	return head
}

// blocker finds a scope that holds up an attempt, asking first the one whose
// queue it is in. A wider scope with a queue of its own counts too: the attempt
// must take its turn there, or small calls could starve a large one.
func (g *Gate) blocker(now limit.Instant, a *Attempt, from *scope) (*scope, limit.Hold, error) {
	own := slices.IndexFunc(a.stakes, func(s stake) bool { return s.scope == from })
	for step := range a.stakes {
		i := (own + step) % len(a.stakes)
		s := a.stakes[i].scope
		if i < own && !s.queue.empty() {
			return s, limit.Hold{}, nil
		}
		switch hold, err := g.check(now, a, &a.stakes[i]); {
		case err != nil:
			return nil, hold, err
		case hold.Wait > 0:
			return s, hold, nil
		}
	}
	return nil, limit.Hold{}, nil
}
