package set

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// shortestPause is Retry-After's resolution. A wait of no more than that may
// stand for a millisecond, so it holds only the refused call.
const shortestPause limit.Seconds = 1

// Observe feeds back the outcome of one admitted request.
func (s *Set) Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	if outcome.Result == limit.Unsent {
		s.refund(now, 1, ticket.Demand)
		return
	}
	// A ticket can be ahead of a fleet's state that was rebuilt after a loss.
	ticket.At, ticket.Settled = min(ticket.At, now), min(ticket.Settled, s.Traffic.Settled)
	ticket.Number = max(0, min(ticket.Number, s.Traffic.Sent-1))
	s.Traffic.Count(outcome)
	if s.Ramp != nil {
		s.Ramp.Observe(now, outcome)
	}
	s.Answered = s.Answered || !outcome.Failed && !outcome.Abandoned()
	explained := false
	// Asked here, since read's frame alone can make a caller's stack grow.
	if len(s.Quotas.List)+len(s.Costs)+len(outcome.Readings) > 0 {
		explained = s.read(now, ticket, outcome)
	}
	if s.Ramp != nil && s.config.Ramp.Provisional {
		s.reviewGuess(outcome)
	}
	if outcome.Result == limit.Refused {
		explained = s.refuse(now, ticket, outcome, explained)
	}
	if !outcome.Abandoned() {
		s.tellLearner(now, ticket, outcome, explained, outcome.RetryAfter)
	}
}

// read says whether a stated quota explains a refusal.
func (s *Set) read(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) (explained bool) {
	seen := stated.See(now, ticket, outcome, s.config, &s.Traffic)
	if explained = s.Costs.Observe(&seen, outcome, s.config.WaitLimit); explained {
		s.PausedUntil = max(s.PausedUntil, now.Add(seen.RetryAfter))
	}
	return s.Quotas.Observe(&seen, outcome) || explained
}

// reviewGuess drops a ramp that is only a guess, once the server's own word has replaced it.
func (s *Set) reviewGuess(outcome limit.Outcome) {
	switch standing := s.Quotas.Standing(); {
	case outcome.Divided, standing == stated.Live:
		s.Ramp = nil
	case standing == stated.Stated:
		s.Ramp.Test()
	}
}

// refuse says whether a model other than the learner accounts for a refusal.
func (s *Set) refuse(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome, explained bool) (claimed bool) {
	// Obeying a longer wait would wedge the scope. Its caller gets the refusal at once.
	if outcome.RetryAfter <= s.config.WaitLimit && outcome.BindsScope {
		s.PausedUntil = max(s.PausedUntil, now.Add(outcome.RetryAfter))
	}
	switch {
	// Calls that always fail pile up while a window is empty, and then look like a closure.
	case explained, outcome.PassedOver > 0 && s.stated():
		return true
	case s.Ramp == nil || outcome.RetryAfter > shortestPause || s.config.Ramp.Provisional && !outcome.Ramped:
		return false
	case outcome.Ramped || outcome.PassedOver == 0:
		s.Ramp.Refuse(now, ticket)
	}
	return true
}

// stated says whether a quota has been borne out, so that we know how the server limits.
func (s *Set) stated() bool { return len(s.Costs) > 0 || s.Quotas.Standing() == stated.Live }
