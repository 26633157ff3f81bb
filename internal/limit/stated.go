package limit

import "slices"

// This file hands a response's readings to the quotas that they speak of.

const (
	// maxQuotas bounds what a server can make us keep.
	maxQuotas = 8
	// longestReset is the furthest reset that is believed: a day, and a change of clocks.
	longestReset Seconds = 25 * 3600
	// testBurst is let go at the first reading. A bucket that refills faster
	// than the ramp would otherwise always read the same, like a nonsense header.
	testBurst = 5
	// commonWait, or less, is asked for too many reasons to be taken for a window's length.
	commonWait Seconds = 2
)

// read says whether an empty quota explains a refusal, and how much of the
// refusal's wait is left for the whole scope to obey.
func (s *Set) read(now Instant, ticket Ticket, outcome Outcome) (explained bool, pause Seconds) {
	refused := outcome.Result == Refused
	pause = outcome.RetryAfter
	var named [maxQuotas]bool
	for _, reading := range s.readingsOf(now, outcome) {
		seen := s.sight(now, ticket, outcome, reading)
		q := s.quotaFor(seen)
		if q == nil {
			continue
		}
		if reading.PolicyOnly {
			q.Window.Unread = 0
			continue
		}
		named[slices.Index(s.Quotas, q)] = true
		if refused {
			q.Sent.takeBack(1)
		}
		if !q.doubts(seen) {
			q.observe(seen)
		}
		if refused && reading.Exhausted() {
			explained = true
			if q.restatesWindow(seen) || q.Doubting {
				pause = 0
			}
		}
	}
	for i, q := range s.Quotas {
		switch {
		case named[i]:
		case outcome.Succeeded && len(outcome.Readings) == 0 && q.Window.Longest > 0 && q.Standing != Assumed:
			q.bypass(now, ticket)
		case refused || outcome.Result == Free:
			q.refund(now, 1, ticket.Demand)
		default:
			q.miss(now, ticket)
		}
	}
	explained = s.readCosts(now, ticket, outcome) || explained
	s.retire()
	return explained, pause
}

// readingsOf supplies the reading that some limiters leave off their refusals. A
// wait of one length, when a window is nearly spent, can only be that window's.
func (s *Set) readingsOf(now Instant, outcome Outcome) []Reading {
	if outcome.Result != Refused || len(outcome.Readings) > 0 || outcome.RetryAfter <= commonWait {
		return outcome.Readings
	}
	for _, q := range s.Quotas {
		w := &q.Window
		spent := w.Phase == Probing || q.Balance.level(now) < 1+widestReserve*q.Limit
		if spent && q.Standing == Live && w.Longest > 0 && outcome.RetryAfter >= w.Length && outcome.RetryAfter <= w.Longest {
			return []Reading{{Name: q.Name, Limit: q.Limit, Reset: min(outcome.RetryAfter, s.config.WaitLimit), Precision: 1}}
		}
	}
	return nil
}

func (s *Set) sight(now Instant, ticket Ticket, outcome Outcome, reading Reading) sighting {
	seen := sighting{
		Reading: reading, now: now, ticket: ticket, refused: outcome.Result == Refused, traffic: s.Traffic,
		counted: counted(now, ticket, outcome.RoundTrip, s.config.Slack),
	}
	if outcome.RetryAfter <= s.config.WaitLimit {
		seen.retryAfter = outcome.RetryAfter
	}
	return seen
}

// readCosts says whether a cost quota explains a refusal.
func (s *Set) readCosts(now Instant, ticket Ticket, outcome Outcome) (explained bool) {
	for _, q := range s.Costs {
		if outcome.Result == Refused || outcome.Result == Free || outcome.Excused {
			q.refund(now, 1, ticket.Demand)
		} else if outcome.Succeeded {
			q.Unnamed++
		}
	}
	for _, reading := range outcome.Readings {
		if !reading.Unit.IsCost() || reading.PolicyOnly {
			continue
		}
		seen := s.sight(now, ticket, outcome, reading)
		i := slices.IndexFunc(s.Costs, func(q *CostQuota) bool { return q.Name == reading.Name && q.Unit == reading.Unit })
		if i < 0 {
			if i = len(s.Costs); i == maxQuotas {
				continue
			}
			s.Costs = append(s.Costs, newCostQuota(seen))
		}
		explained = s.Costs[i].observe(seen) || explained
	}
	s.Costs = slices.DeleteFunc(s.Costs, func(q *CostQuota) bool { return q.Unnamed >= forgottenAfter })
	return explained
}

// quotaFor returns the quota on requests that a reading speaks of, or nil to ignore it.
func (s *Set) quotaFor(seen sighting) *Quota {
	var q *Quota
	if i := slices.IndexFunc(s.Quotas, func(q *Quota) bool { return q.Name == seen.Name }); i >= 0 {
		q = s.Quotas[i]
	}
	// A long hold needs a balance that was seen to count down to it, or else a refusal.
	long := seen.Reset > s.config.WaitLimit || seen.Reset > surprisingWait && !seen.refused
	unproven := long && (q == nil || q.Standing != Live && q.Remaining < 1)
	switch {
	case seen.Unit != Requests, seen.Exhausted() && (unproven || seen.Reset > longestReset):
		return nil
	case q != nil && seen.PolicyOnly && q.Window.Longest == 0:
		return nil
	case q != nil && (q.Renewal != Gradually || q.Window.Longest > 0 || !seen.hasReset()):
		return q
	case q != nil:
		*q = *newQuota(seen.now, s, seen.Reading, s.Traffic.InFlight)
		return q
	case len(s.Quotas) == maxQuotas || seen.PolicyOnly && seen.Window > longestReset:
		return nil
	}
	q = newQuota(seen.now, s, seen.Reading, s.Traffic.InFlight+1)
	s.Quotas = append(s.Quotas, q)
	return q
}

// stated says whether a quota has been borne out, so that we know how the server limits.
func (s *Set) stated() bool {
	return len(s.Costs) > 0 || slices.ContainsFunc(s.Quotas, func(q *Quota) bool { return q.Standing == Live })
}

// retire drops the models that the server's own word has replaced.
func (s *Set) retire() {
	s.Quotas = slices.DeleteFunc(s.Quotas, (*Quota).gone)
	switch {
	case s.Ramp == nil || !s.config.Ramp.Provisional:
	case slices.ContainsFunc(s.Quotas, func(q *Quota) bool { return q.Standing == Live }):
		s.Ramp = nil
	case !s.Tested && slices.ContainsFunc(s.Quotas, func(q *Quota) bool { return q.Standing == Stated }):
		s.Tested, s.Ramp.Earned = true, max(s.Ramp.Earned, testBurst)
	}
}
