package limit

// shortestPause is Retry-After's resolution. A wait of no more than that may
// stand for a millisecond, so it holds only the refused call.
const shortestPause Seconds = 1

// tripDrift lets FastestTrip rise a little with each answer, so that it follows a slower network.
const tripDrift = 1.001

// Observe feeds back the outcome of one admitted request.
func (s *Set) Observe(now Instant, ticket Ticket, outcome Outcome) {
	if outcome.Result == Unsent {
		s.Return(now, 1, ticket.Demand)
		return
	}
	if s.Ramp != nil {
		s.Ramp.advance(now)
	}
	// A ticket can be ahead of a fleet's state that was rebuilt after a loss.
	ticket.At, ticket.Settled, ticket.Unread = min(ticket.At, now), min(ticket.Settled, s.Traffic.Settled), min(ticket.Unread, s.Traffic.Unread)
	s.count(outcome)
	if s.Published != nil {
		s.Published.observe(outcome)
	}
	explained, pause := s.read(now, ticket, outcome)
	if outcome.Divided && s.config.Ramp.Provisional {
		s.Ramp = nil
	}

	switch {
	case outcome.Result == Refused:
		s.refuse(now, ticket, outcome, explained, pause)
	case outcome.Failed:
		s.fail(now)
	case s.Learner != nil:
		s.Learner.accept(now, ticket)
		if s.Learner.outgrown() {
			s.Learner = nil
		}
	}
}

func (s *Set) count(outcome Outcome) {
	t := &s.Traffic
	t.InFlight = max(0, t.InFlight-1)
	switch outcome.Result {
	case Charged:
		t.Settled++
	case Lost:
		t.Doubtful++
	default:
		return
	}
	if len(outcome.Readings) == 0 {
		t.Unread++
	} else if t.FastestTrip == 0 {
		t.FastestTrip = outcome.RoundTrip
	} else {
		t.FastestTrip = min(outcome.RoundTrip, t.FastestTrip*tripDrift)
	}
}

func (s *Set) fail(now Instant) {
	if s.Ramp != nil {
		s.Ramp.Failed++
	}
	if s.Learner != nil {
		s.Learner.skip(now)
	}
}

func (s *Set) refuse(now Instant, ticket Ticket, outcome Outcome, explained bool, pause Seconds) {
	if outcome.RetryAfter > s.config.WaitLimit {
		// Its caller gets this refusal at once. Obeying it would wedge the scope.
		return
	}
	if !explained && pause <= shortestPause {
		pause = 0
	}
	s.PausedUntil = max(s.PausedUntil, now.Add(pause))
	switch {
	case explained:
	case s.Ramp != nil && (outcome.Ramped || !s.config.Ramp.Provisional):
		s.Ramp.refuse(now, ticket)
	case s.Learner != nil:
		s.Learner.refuse(now, pause, ticket)
	default:
		// Recent trails a rate that began less than a second or two ago.
		refusedAt := max(100, 2*s.recent(now))
		for p := range s.pacers {
			refusedAt = min(refusedAt, p.rate())
		}
		s.Learner = newLearner(now, pause, refusedAt, s.config.Slack)
	}
}
