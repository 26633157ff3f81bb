package limit

import "slices"

// This file is what a fleet needs of a set, beyond what one process does.

// Abandon gives up on requests whose outcomes will never be reported.
func (s *Set) Abandon(count int) {
	lost := min(float64(count), s.Traffic.InFlight)
	s.Traffic.InFlight -= lost
	s.Traffic.Doubtful += lost
	s.Traffic.Unread += lost
}

// Withdraw takes back a lease's unused permits as if they had never been
// granted. They are many, and would pass for traffic that the server turned away.
func (s *Set) Withdraw(now Instant, permits int, demand Demand) {
	if permits == 0 {
		return
	}
	s.Return(now, permits, demand)
	f, count := &s.Flow, float64(permits)
	f.Sent, f.Missed, f.Recent = max(0, f.Sent-count), f.Missed-count, max(0, f.Recent-count)
}

// ForgetUnsentProbe keeps a probe that never left from passing for one that was not refused.
func (s *Set) ForgetUnsentProbe() {
	if s.Learner != nil && s.Learner.Closure != nil && s.Traffic.InFlight == 0 {
		s.Learner.Closure.Unanswered = 0
	}
}

// FellShort notes that a lease got less than it asked for, and says whether the
// cause is one that ends at a stroke, by an answer or the clock. Every pacer then keeps what accrues until
// the next visit, or one that had tokens to spare would be down to one by then.
func (s *Set) FellShort(now Instant, demand Demand) (gated bool) {
	cause := s.supply(now, demand).cause
	if cause != ByPause {
		for p := range s.pacers {
			p.WantedUntil = max(p.WantedUntil, now.Add(p.Slack+lateness))
			p.setRate(now, p.rate())
		}
	}
	return cause == ByOpen || cause == ByPause || slices.ContainsFunc(s.Quotas, func(q *Quota) bool { return q.Window.Phase == Probing })
}

// ForgetHistory drops the evidence that depends on a full count of requests.
func (s *Set) ForgetHistory() {
	for _, q := range s.Quotas {
		q.Bucket.Marks = nil
	}
}

// RampRate is the ramp's rate, or zero if there is no ramp.
func (s *Set) RampRate() float64 {
	if s.Ramp == nil {
		return 0
	}
	return s.Ramp.rate()
}

// Contested says whether requests are waiting on a pacer that sets the rate,
// and how many tokens it has left.
func (s *Set) Contested(now Instant) (left float64, contested bool) {
	perSecond := s.Status(now).Rate
	for p := range s.pacers {
		if now < p.WantedUntil && p.rate() <= perSecond {
			return p.Tokens.level(now), true
		}
	}
	return 0, false
}

// SetRampRate moves the ramp, if there is one, to a rate or else its floor.
func (s *Set) SetRampRate(now Instant, perSecond float64) {
	if s.Ramp != nil {
		s.Ramp.advance(now)
		s.Ramp.setRate(now, max(perSecond, s.config.Ramp.Floor))
	}
}

const (
	// spareCalls may come together, however rare such calls are.
	spareCalls = 3.0
	// spareTime is about the longest that a member takes to come for its room.
	spareTime Seconds = 0.25
	// spareMargin allows for more calls in the rest of a window than the rate suggests.
	spareMargin = 2.5
	// mostSpared is the largest share of a window that is left to others.
	mostSpared = 0.9
)

// TakeSparing is Take for calls that must leave room for others, which come at
// the given rate. A bucket goes on refilling while tokens lie in it, so the
// room costs no speed. A window's room shrinks to nothing as its reset nears.
func (s *Set) TakeSparing(now Instant, wanted int, demand Demand, perSecond float64) (granted int, ticket Ticket, wait Seconds) {
	// A ramp that is due to step must not count the hidden tokens as used.
	s.supply(now, demand)
	hide := func(tokens *Tokens, count float64) (restore func()) {
		count = max(0, min(count, tokens.level(now)))
		tokens.add(now, -count)
		return func() { tokens.add(now, count) }
	}
	spare := spareCalls + spareTime.at(perSecond)
	for p := range s.pacers {
		defer hide(&p.Tokens, min(spare, (p.Tokens.depth()-1)/2))()
	}
	for _, q := range s.Quotas {
		if q.Renewal != AtReset {
			defer hide(&q.Balance, min(spare, (q.Limit-1)/4))()
		} else if left := q.Window.end().Sub(now); left > 0 {
			defer hide(&q.Balance, min(spareCalls+spareMargin*left.at(perSecond), mostSpared*left.at(q.outlook(now, 0).rate)))()
		}
	}
	for _, q := range s.Costs {
		// The largest call needs the whole quota.
		needed := q.estimate(demand.Cost) + q.reserve(demand.Cost)
		defer hide(&q.Balance, min(spare*q.estimate(Cost{}), q.Limit/4, q.Limit-needed))()
	}
	return s.Take(now, wanted, demand)
}
