package set

import "github.com/evenpace-go/evenpace/internal/limit"

// tellLearner takes every outcome but those that were unsent or abandoned. claimed says that
// another model accounts for a refusal, and wait is how much of its wait may bind other calls.
func (s *Set) tellLearner(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome, claimed bool, wait limit.Seconds) {
	refused := outcome.Result == limit.Refused
	if wait <= shortestPause {
		wait = 0
	}
	// With nothing answered yet and no other call to ask, the wait is all that we know.
	alone := s.Traffic.Trip == 0 && s.Traffic.InFlight == 0 && ticket.Demand.Backlog <= 1
	if refused && alone && outcome.RetryAfter <= s.config.WaitLimit {
		s.PausedUntil = max(s.PausedUntil, now.Add(wait))
	}
	switch outcome.RetryAfter = wait; {
	case ticket.Joined || ticket.At < s.handedAt:
		// It has no place in this set's count.
	case refused && !claimed, s.mayBeRefusal(ticket, outcome):
		s.Learner.Refused(now, ticket, outcome)
	case refused, outcome.Failed, outcome.Excused:
		s.Learner.Dismissed(ticket, refused)
	default:
		s.Learner.Answered(now, ticket, outcome.RoundTrip)
	}
}

// mayBeRefusal says whether a failure may be how the server sheds load. It must
// be seen to work, and must have shown no other way of refusing.
func (s *Set) mayBeRefusal(ticket limit.Ticket, outcome limit.Outcome) bool {
	// Earlier requests that are still open are being worked on, which is as good as an answer.
	working := s.Traffic.Trip > 0 || s.Traffic.InFlight > s.Traffic.Sent-ticket.Number
	limiterKnown := s.stated() || s.config.Ramp.Floor > 0 && (s.Ramp == nil || !s.config.Ramp.Provisional)
	timedOut := outcome.Failed && outcome.Result == limit.Lost && outcome.RoundTrip > max(s.Traffic.Trip, shortestPause)
	return (outcome.Overloaded || timedOut) && working && !limiterKnown
}
