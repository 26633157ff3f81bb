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
)

// read says whether an empty quota explains a refusal, and how much of the
// refusal's wait is left for the whole scope to obey.
func (s *Set) read(now Instant, ticket Ticket, outcome Outcome) (explained bool, pause Seconds) {
	refused := outcome.Result == Refused
	charged := !refused && outcome.Result != Free
	pause = outcome.RetryAfter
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
		seen := sighting{reading, now, ticket, refused, outcome.RetryAfter, s.Traffic}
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
			q.bypass(now, ticket, s.Traffic)
		case charged:
			q.miss(now, ticket, s.Traffic)
		default:
			q.refund(now, 1, ticket.Demand)
		}
	}
	s.retire()
	return explained, pause
}

// quotaFor returns the quota that a reading speaks of, or nil to ignore it.
func (s *Set) quotaFor(now Instant, reading Reading) *Quota {
	var q *Quota
	if i := slices.IndexFunc(s.Quotas, func(q *Quota) bool { return q.Name == reading.Name }); i >= 0 {
		q = s.Quotas[i]
	}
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
	s.Quotas = slices.DeleteFunc(s.Quotas, func(q *Quota) bool {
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
