package limit

import "slices"

// A stored set outlives its traffic. When traffic comes back after a rest, what
// was learned is a starting guess, and the counts of the last run mean nothing.
//
// Say that yesterday's job proved 50 a second. Today's starts at 49, with no
// refusal to pay for that. If the limit has fallen, the first two refusals
// measure it. If it has risen, the rate starts to double after 80 s.

const (
	// StaleAfter that long a rest, what a server stated is better read again.
	StaleAfter Seconds = 900
	// outgrown is how far past its estimate a probe may get before the limit is taken to be gone.
	outgrown = 2
)

// Resume readies a set for traffic after a rest of that length. A set that is
// still holding requests back is left as it is.
func (s *Set) Resume(now Instant, rested Seconds) {
	if rested < restTime || s.BusyUntil(now) > now {
		return
	}
	if rested >= StaleAfter {
		s.forgetStated(now)
	}
	if s.Learner == nil {
		return
	}
	s.Learner = s.Learner.resumed(now)
	if s.Learner != nil && s.Learner.Open.Cap == 0 && s.config.Ramp.Provisional {
		// The ramp is only a guess at a server that is now known.
		s.SetRampRate(now, s.Learner.rate())
	}
}

// Learned says whether the set knows something that no single response would tell it again.
func (s *Set) Learned() bool {
	return s.Learner != nil || slices.ContainsFunc(s.Quotas, measuredRefill)
}

func measuredRefill(q *Quota) bool { return q.Standing == Live && q.Renewal == Gradually }

func (s *Set) forgetStated(now Instant) {
	fresh := NewSet(now, s.config)
	if s.Quotas = slices.DeleteFunc(s.Quotas, func(q *Quota) bool { return !measuredRefill(q) }); len(s.Quotas) == 0 {
		s.Quotas = fresh.Quotas
	}
	s.ForgetHistory()
	// A ramp that is the server's own rule goes on decaying by that rule.
	if s.config.Ramp.Provisional || s.config.StartRate > s.RampRate() {
		s.Ramp = fresh.Ramp
	}
	s.Costs, s.Published, s.Tested, s.Flow.Heard = nil, fresh.Published, false, false
	// The models taken from fresh still point at it.
	s.Configure(now, s.config)
}

// resumed returns a learner with this one's findings and none of its counts, or nil if it found nothing.
func (l *Learner) resumed(now Instant) *Learner {
	old := l.Probe
	if old.rate(l.Feedback) > outgrown*old.Estimate {
		return nil
	}
	next := newLearner(now, l.set, old.Estimate)
	if flow := &l.set.Flow; l.Proof > 0 {
		// The last span may have had a lull in it that the whole run makes up for.
		mean := flow.before(Ticket{At: flow.LastSend, Number: flow.Sent}).rateSince(flow.Spell)
		next.Probe = guessAt(max(l.Proof, min(mean, (1+mostMargin)*l.Proof)))
	}
	// A lockout's cycle is longer still.
	next.Probe = next.Probe.lasting(max(longestCycle, timeFor(old.Cycle, old.Estimate), timeFor(leastFullRequests, old.Estimate)))
	next.Measured, next.Feedback, next.Lenient, next.Round = true, l.Feedback, l.Lenient, l.Round
	next.Noise, next.Open = Noise{Seen: l.Noise.Seen, Refused: l.Noise.Refused, Belief: min(l.Noise.Belief, 1)}, l.Open
	next.Opened = l.set.Flow.before(Ticket{At: now, Number: l.set.Flow.Sent})
	next.Descent.From, next.CutAt, next.AdvancedAt, next.Former = next.Opened, now, now, Former{Since: now}
	next.pace(now)
	return next
}
