package set

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/cost"
	"github.com/evenpace-go/evenpace/internal/limit/ramp"
)

// This file is what a fleet needs of a set, beyond what one process does.

const (
	// restTime without a request ends a spell of traffic. Few windows are longer than it.
	restTime limit.Seconds = 60
	// StaleAfter that long a rest, what a server stated is better read again.
	StaleAfter limit.Seconds = 900
)

// Notes is the evidence that a member gathers for itself, and is never stored.
// The zero Notes is none.
type Notes struct{ learner learnerNotes }

// Notes returns a copy of the set's.
func (s *Set) Notes() Notes { return Notes{s.learnerNotes()} }

// Recall gives a decoded set a member's notes.
func (s *Set) Recall(notes Notes) { s.recallLearner(notes.learner) }

// Resume readies a stored set for traffic after a rest of that length. What was
// learned becomes a starting guess. A set that is still holding requests back is left as it is.
func (s *Set) Resume(now limit.Instant, rested limit.Seconds) {
	if rested < restTime || s.BusyUntil(now) > now {
		return
	}
	if rested >= StaleAfter {
		s.Quotas.Restart(now)
		s.Costs, s.Answered = nil, false
		// A ramp that is the server's own rule goes on decaying by that rule.
		if s.config.Ramp.Floor > 0 && (s.config.Ramp.Provisional || s.config.StartRate > s.RampRate()) {
			s.Ramp = ramp.New(now, s.config)
		}
		s.Configure(now, s.config)
	}
	s.resumeLearner(now)
}

// Learned says whether the set knows something that no single response would tell it again.
func (s *Set) Learned() bool { return s.learned() || s.Quotas.Learned() }

// Take admits as many as it can of the wanted requests, under one ticket. If
// that is not all of them, wait is the time until it can admit another.
func (s *Set) Take(now limit.Instant, wanted int, demand limit.Demand) (granted int, ticket limit.Ticket, wait limit.Seconds) {
	granted, ticket = int(min(float64(wanted), s.supply(now, demand).Room)), s.ticket(now, demand)
	if granted > 0 {
		ticket = s.spend(now, float64(granted), demand)
	}
	if granted < wanted {
		wait = s.Check(now, demand).Wait
	}
	return granted, ticket, wait
}

// Abandon gives up on requests whose outcomes will never be reported.
func (s *Set) Abandon(count int) {
	lost := min(float64(count), s.Traffic.InFlight)
	s.Traffic.InFlight -= lost
	s.Traffic.Doubtful += lost
}

// Withdraw takes back a lease's unused permits as if they had never been
// granted. They are many, and would pass for traffic that the server turned away.
func (s *Set) Withdraw(now limit.Instant, permits int, demand limit.Demand) {
	if permits > 0 {
		s.refund(now, float64(permits), demand)
		s.Traffic.Sent = max(0, s.Traffic.Sent-float64(permits))
		s.withdrawFromLearner(float64(permits))
	}
}

// EndLease withdraws a lease's unused permits, and settles its deposit.
func (s *Set) EndLease(now limit.Instant, deposit cost.Deposit, unused int, demand limit.Demand, spent []limit.Cost) {
	costs := s.Costs
	s.Costs = nil
	s.Withdraw(now, unused, demand)
	s.Costs = costs
	costs.EndLease(now, deposit, unused, spent)
}

// FellShort notes that a lease got less than it asked for, and says whether the
// cause is one that ends at a stroke, by an answer or the clock. Every pacer then
// keeps what accrues until the next visit, or one that had tokens to spare would be down to one by then.
func (s *Set) FellShort(now limit.Instant, demand limit.Demand) (gated bool) {
	cause := s.supply(now, demand).Cause
	if cause != limit.ByPause {
		for p := range s.pacers {
			p.Keep(now, 0)
		}
	}
	return cause == limit.ByOpen || cause == limit.ByPause || s.Quotas.Probing()
}

// Contested says whether requests are waiting on a pacer that sets the rate,
// and how many tokens it has left.
func (s *Set) Contested(now limit.Instant) (left float64, contested bool) {
	perSecond := s.outlook(now, 0).Rate
	for p := range s.pacers {
		if now < p.WantedUntil && p.Rate() <= perSecond {
			return p.Tokens.Level(now), true
		}
	}
	return 0, false
}

// RampRate is the ramp's rate, or zero if there is no ramp.
func (s *Set) RampRate() float64 {
	if s.Ramp == nil {
		return 0
	}
	return s.Ramp.Rate()
}
