package limit

import "slices"

// Observe feeds back the outcome of one admitted request.
func (s *Set) Observe(now float64, ticket Ticket, outcome Outcome) {
	if outcome.Result == Unsent {
		s.Return(now, 1)
		return
	}
	s.advance(now)
	// A ticket can be ahead of a fleet's state that was rebuilt after a loss.
	ticket = Ticket{min(ticket.At, now), min(ticket.Settled, s.Traffic.Settled), min(ticket.Unread, s.Traffic.Unread)}
	refused := outcome.Result == Refused
	charged := !refused && outcome.Result != Free
	s.count(outcome)

	explained, pause := false, outcome.RetryAfter
	traffic := s.Traffic
	traffic.InFlight += outcome.Unseen
	var named [maxQuotas]bool
	for _, reading := range outcome.Readings {
		q := s.quotaFor(now, reading)
		if q == nil {
			continue
		}
		if reading.PolicyOnly {
			q.Window.Unread = 0
			continue
		}
		named[slices.Index(s.Quotas, q)] = true
		seen := sighting{reading, now, ticket, refused, outcome.RetryAfter, traffic}
		if seen.retryAfter > s.config.WaitLimit {
			seen.retryAfter = 0
		}
		q.observe(seen)
		if refused && reading.Exhausted() {
			explained = true
			if q.restatesWindow(seen) {
				pause = 0
			}
		}
	}
	for i, q := range s.Quotas {
		switch {
		case named[i]:
		case outcome.Succeeded && len(outcome.Readings) == 0 && q.Window != nil && q.Read:
			q.bypass(now, ticket, traffic)
		case charged:
			q.miss(now, ticket, traffic)
		default:
			q.Balance.add(now, 1)
		}
	}
	s.retire()

	switch {
	case refused:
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

// Adopt is Observe for a request that another set admitted.
func (s *Set) Adopt(now, admittedAt float64, outcome Outcome) {
	for _, q := range s.Quotas {
		q.spend(now, 1)
	}
	s.Traffic.InFlight++
	s.Observe(now, Ticket{At: admittedAt, Unread: s.Traffic.Unread}, outcome)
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
		t.FastestTrip = min(outcome.RoundTrip, t.FastestTrip*1.001)
	}
}

// quotaFor returns the quota that a reading speaks of, or nil to ignore it.
func (s *Set) quotaFor(now float64, reading Reading) *quota {
	q := s.quota(reading.Name)
	// A long hold needs a balance that was seen to count down to it.
	unproven := reading.Exhausted() && reading.Reset > s.config.WaitLimit && (q == nil || !q.Live && q.Remaining < 1)
	switch {
	case unproven || reading.Reset > longestReset && reading.Exhausted():
		return nil
	case q != nil && reading.PolicyOnly && q.Window == nil:
		return nil
	case q != nil && (q.Window != nil || reading.Precision == 0):
		return q
	case q != nil:
		*q = *newQuota(now, reading, s.Traffic.InFlight)
		return q
	case len(s.Quotas) == maxQuotas || reading.PolicyOnly && reading.Window > longestReset:
		return nil
	}
	q = newQuota(now, reading, s.Traffic.InFlight+1)
	s.Quotas = append(s.Quotas, q)
	return q
}

// retire drops the models that the server's own word has replaced.
func (s *Set) retire() {
	s.Quotas = slices.DeleteFunc(s.Quotas, func(q *quota) bool {
		return q.Window != nil && (q.Window.Unread > 2 || q.Window.Bypassed >= maxBypassed || q.Bucket != nil && q.Blind > 2*q.Limit)
	})
	if !s.config.Ramp.Provisional {
		return
	}
	for _, q := range s.Quotas {
		switch {
		case q.Live:
			s.Ramp = nil
		case s.Ramp != nil && q.Read && !s.Tested:
			s.Tested, s.Ramp.Earned = true, max(s.Ramp.Earned, testBurst)
		}
	}
}

func (s *Set) fail(now float64) {
	if s.Ramp != nil {
		s.Ramp.Failed++
	}
	if s.Learner != nil {
		s.Learner.skip(now)
	}
}

func (s *Set) refuse(now float64, ticket Ticket, outcome Outcome, explained bool, pause float64) {
	if outcome.RetryAfter > s.config.WaitLimit {
		// Its caller gets this refusal at once. Obeying it would wedge the scope.
		return
	}
	if !explained && pause <= shortestPause {
		pause = 0
	}
	s.PausedUntil = max(s.PausedUntil, now+pause)
	switch {
	case explained:
	case s.Ramp != nil && (outcome.Ramped || !s.config.Ramp.Provisional):
		s.Ramp.refuse(now, ticket, &s.config.Ramp)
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
