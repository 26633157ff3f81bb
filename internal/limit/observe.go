package limit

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
	ticket.Number = max(0, min(ticket.Number, s.Flow.Sent-1))
	s.count(outcome)
	if s.Published != nil {
		s.Published.observe(outcome)
	}
	explained, pause := false, outcome.RetryAfter
	// Asked here, since read's frame alone can make a caller's stack grow.
	if len(s.Quotas)+len(s.Costs)+len(outcome.Readings) > 0 {
		explained, pause = s.read(now, ticket, outcome)
	}
	if outcome.Divided && s.config.Ramp.Provisional {
		s.Ramp = nil
	}

	switch {
	case outcome.Result == Refused:
		s.refuse(now, ticket, outcome, explained, pause)
	case outcome.Failed:
		s.fail(now, ticket, outcome)
	case !outcome.Excused:
		if s.Flow.accept(outcome.RoundTrip); s.Learner != nil {
			s.Learner.accept(now, ticket)
		}
	case s.Learner != nil:
		s.Learner.fail(now)
	}
	s.Flow.Heard = true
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
