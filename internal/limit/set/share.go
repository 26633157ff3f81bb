package set

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/ramp"
)

// This file is what a fleet needs of a set, beyond what one process does.

const (
	// restTime without a request ends a spell of traffic. Few windows are longer than it.
	restTime limit.Seconds = 60
	// StaleAfter that long a rest, what a server stated is better read again.
	StaleAfter limit.Seconds = 900
)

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
	s.Learner.Resume(now)
	if pacer := s.Learner.Pacing(); pacer != nil && s.Ramp != nil && s.config.Ramp.Provisional {
		// The ramp is only a guess at a server that is now known.
		s.Ramp.MoveTo(now, pacer.Rate())
	}
}

// Learned says whether the set knows something that no single response would tell it again.
func (s *Set) Learned() bool { return s.Learner.Learned() || s.Quotas.Learned() }

// Take admits as many as it can of the wanted requests, under one ticket. If
// that is not all of them, wait is the time until it can admit another.
func (s *Set) Take(now limit.Instant, wanted int, demand limit.Demand) (granted int, ticket limit.Ticket, wait limit.Seconds) {
	granted, ticket = int(min(float64(wanted), s.Supply(now, demand).Room)), s.ticket(now, demand)
	if granted > 0 {
		ticket = s.spend(now, float64(granted), demand)
	}
	if granted < wanted {
		wait = s.Check(now, demand).Wait
	}
	return granted, ticket, wait
}

// Withdraw takes back a lease's unused permits as if they had never been
// granted. They are many, and would pass for traffic that the server turned away.
func (s *Set) Withdraw(now limit.Instant, permits int, demand limit.Demand) {
	if permits > 0 {
		s.refund(now, float64(permits), demand)
		s.Traffic.Sent = max(0, s.Traffic.Sent-float64(permits))
	}
}

// RampRate is the ramp's rate, or zero if there is no ramp.
func (s *Set) RampRate() float64 {
	if s.Ramp == nil {
		return 0
	}
	return s.Ramp.Rate()
}
