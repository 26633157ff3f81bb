package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Under overload, a queue hands each slot to the call that has waited longest,
// which has the least time left: it is sent, applied and abandoned. So a call
// that has waited leaves only while an answer can still be expected, and is
// ended as soon as the forecast of its turn is past that moment.
//
// Say that 10 calls a second may leave and answers take up to 0.2 s. A call
// with 2 s left must leave within 1.8 s. Behind 30 others it fails at once.

const (
	// moment is the share of a call's time that does not count as a wait: a visit
	// to the store, or the gap between two slots at a high rate.
	moment = 0.05
	// certain is the part of a forecast that is relied on to end a call.
	certain = 0.9
	// A queue is searched for late calls at most once in sweepGap, and a long
	// one once in sweepEach for each call in it, which bounds the work.
	sweepGap, sweepEach limit.Seconds = 0.05, 0.0001
)

var never = limit.Instant(0).Add(limit.Forever)

// leaveBy is the last moment at which an attempt may leave for its deadline's sake.
func (g *Gate) leaveBy(now limit.Instant, a *Attempt) limit.Instant {
	if a.deadline == never {
		return never
	}
	last := a.deadline.Add(-g.answerTime(now, a))
	if a.retry {
		return last
	}
	return max(last, a.arrivedAt.Add(moment*a.deadline.Sub(a.arrivedAt)))
}

// overdue is the error for an attempt whose turn has come too late, or nil.
func (g *Gate) overdue(now limit.Instant, a *Attempt) error {
	switch {
	case !a.Queued && !a.retry:
		return nil
	case now > g.leaveBy(now, a):
		return g.late(now, a, true)
	case !a.AdmitBy.IsZero() && now >= g.instantOf(a.AdmitBy.Add(a.excused())):
		return g.late(now, a, false)
	}
	return nil
}

// excused is how long a patient attempt has been in a queue that moved. That wait is our doing, and not the server's.
func (a *Attempt) excused() time.Duration {
	if !a.Patient {
		return 0
	}
	return max(0, a.principal().answeredAt.Sub(a.arrivedAt)).Duration()
}

// late ends an attempt whose time is up. Made again, it would be the last in the queue.
func (g *Gate) late(now limit.Instant, a *Attempt, deadline bool) error {
	var wait limit.Seconds
	if a.line != nil {
		s := a.line.heldBy
		wait = s.turnIn(now, s.queue.ahead(a.Priority, s.queue.held[a.Priority]-1))
	}
	return call.Late{ReadyAt: g.timeOf(now.Add(wait)), Deadline: deadline}
}

// turnIn forecasts the wait of a call that has that many ahead of it.
func (s *scope) turnIn(now limit.Instant, ahead int) limit.Seconds {
	wait := s.holdLeft(now)
	if s.limiter != nil {
		wait = max(wait, s.limiter.Forecast(now, ahead+1))
	}
	if open := max(s.open, s.users-s.waiting); s.hold.Cause == limit.ByOpen && open > 0 {
		wait = max(wait, s.trips.mean*limit.Seconds(ahead)/limit.Seconds(open))
	}
	return wait
}

// holdLeft is how long the head of the queue is known to wait yet.
func (s *scope) holdLeft(now limit.Instant) limit.Seconds {
	if s.hold.Wait == limit.Forever {
		return 0
	}
	return max(0, s.heldAt.Add(s.hold.Wait).Sub(now))
}

// guessing says that the first response, or the store, may yet show higher limits than the scope began with.
func (g *Gate) guessing(s *scope) bool {
	return s.trips.count == 0 && s.limits != nil && (s.limits.Ramp.Provisional || s.limits.Assume.Limit > 0 || g.config.Share != nil)
}

// shed ends a queued attempt if it cannot make its deadline behind that many of its own priority.
func (g *Gate) shed(now limit.Instant, a *Attempt, inClass int) (ended bool) {
	s := a.line.heldBy
	if a.deadline == never {
		return false
	}
	wait, left := s.turnIn(now, s.queue.ahead(a.Priority, inClass)), g.leaveBy(now, a).Sub(now)
	if s.holdLeft(now) <= left && (certain*wait <= left || g.guessing(s)) {
		return false
	}
	g.dequeue(a)
	g.decide(now, a, call.Late{ReadyAt: g.timeOf(now.Add(wait)), Deadline: true})
	return true
}

// sweep ends the calls in a queue that have become late since they joined it,
// as when a pause begins. It returns the time until it should look again.
func (g *Gate) sweep(now limit.Instant, s *scope) limit.Seconds {
	if s.timed == 0 {
		return limit.Forever
	}
	if now < s.sweepAt {
		return s.sweepAt.Sub(now)
	}
	soonest := never
	for priority := range limit.Priority(classes) {
		attempts := s.queue.list(priority)
		slices.SortFunc(attempts, func(a, b *Attempt) int { return cmp.Compare(a.order, b.order) })
		kept := 0
		for _, a := range attempts {
			if !g.shed(now, a, kept) {
				kept, soonest = kept+1, min(soonest, g.leaveBy(now, a))
			}
		}
	}
	s.sweepAt = now.Add(max(sweepGap, sweepEach*limit.Seconds(s.queue.attempts())))
	return max(s.sweepAt, soonest).Sub(now)
}
