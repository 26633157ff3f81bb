package limit

// This file hands each refusal to the model that it is evidence for.

const (
	// shortestPause is Retry-After's resolution. A wait of no more than that may
	// stand for a millisecond, so it holds only the refused call.
	shortestPause Seconds = 1
	// unpacedRate stands for the rate of traffic that nothing paces, if that is slower.
	unpacedRate = 100
)

// refuse takes whether an empty quota explains the refusal, and how much of its
// wait may bind other calls.
func (s *Set) refuse(now Instant, ticket Ticket, outcome Outcome, explained bool, wait Seconds) {
	// Obeying a longer wait would wedge the scope. Its caller gets the refusal at once.
	obeyable := outcome.RetryAfter <= s.config.WaitLimit
	// With nothing accepted yet and no other call to ask, the wait is all that we know.
	allWeKnow := wait > shortestPause && s.Flow.Trip == 0 && s.Traffic.InFlight == 0 && !s.contested(now)
	if obeyable && (explained || outcome.BindsScope || allWeKnow) {
		s.PausedUntil = max(s.PausedUntil, now.Add(wait))
	}
	if wait <= shortestPause {
		wait = 0
	}
	switch {
	// Calls that always fail pile up while a window is empty, and then look like a closure.
	case explained, outcome.PassedOver > 0 && s.stated():
		s.Flow.Missed++
	case s.Ramp != nil && wait == 0 && (outcome.Ramped || !s.config.Ramp.Provisional):
		if s.Flow.Missed++; outcome.Ramped || outcome.PassedOver == 0 {
			s.Ramp.refuse(now, ticket)
		}
	default:
		s.learn(now, ticket, outcome, wait)
	}
}

// fail takes a server's error, or a request that had no response.
func (s *Set) fail(now Instant, ticket Ticket, outcome Outcome) {
	if s.Ramp != nil {
		s.Ramp.Failed++
	}
	// A bare 503 is how some limiters refuse, but only among answers, and only
	// where the server has shown no other way.
	limiterKnown := s.Ramp != nil && !s.config.Ramp.Provisional || s.stated()
	// Earlier requests that are still open are being worked on, which is as good as an answer.
	working := s.Flow.Trip > 0 || s.Traffic.InFlight > s.Flow.Sent-ticket.Number+blindRun
	switch down := !working || s.Learner != nil && s.Learner.Down; {
	case outcome.Overloaded && !limiterKnown && !down:
		s.learn(now, ticket, outcome, 0)
	case s.Learner != nil:
		s.Learner.fail(now)
	}
}

func (s *Set) learn(now Instant, ticket Ticket, outcome Outcome, wait Seconds) {
	if ticket.Joined || ticket.At < s.handedAt {
		// It has no place in this set's count.
		return
	}
	if s.Learner == nil {
		s.Learner = newLearner(now, s, s.pacedRate())
	}
	s.Learner.refuse(now, ticket, outcome, wait)
}

// givenRate is what the pacers other than the learner's allow.
func (s *Set) givenRate() float64 {
	perSecond := max(unpacedRate, 2*s.Flow.Recent)
	for p := range s.pacers {
		if s.Learner == nil || p != &s.Learner.Pacer {
			perSecond = min(perSecond, p.rate())
		}
	}
	return perSecond
}

// trueRate is the rate at which requests are leaving.
func (s *Set) trueRate(now Instant) float64 {
	if s.contested(now) && s.Flow.rate() > s.pacedRate()/2 {
		return s.pacedRate()
	}
	return min(s.pacedRate(), s.Flow.rate())
}

// pacedRate is the most that can have been leaving lately.
func (s *Set) pacedRate() float64 {
	if s.Learner == nil {
		return s.givenRate()
	}
	return min(s.givenRate(), s.Learner.rate())
}

// contested says whether requests are waiting for a pacer.
func (s *Set) contested(now Instant) bool {
	for p := range s.pacers {
		if now < p.WantedUntil {
			return true
		}
	}
	return false
}
