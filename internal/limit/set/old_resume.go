package set

import (
	. "github.com/evenpace-go/evenpace/internal/limit"
)

// outgrown is how far past its estimate a probe may get before the limit is taken to be gone.
const outgrown = 2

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
	next.Probe = next.Probe.lasting(max(longestCycle, TimeFor(old.Cycle, old.Estimate), TimeFor(leastFullRequests, old.Estimate)))
	next.Measured, next.Feedback, next.Lenient, next.Round = true, l.Feedback, l.Lenient, l.Round
	next.Noise, next.Open = Noise{Seen: l.Noise.Seen, Refused: l.Noise.Refused, Belief: min(l.Noise.Belief, 1)}, l.Open
	next.Opened = l.set.Flow.before(Ticket{At: now, Number: l.set.Flow.Sent})
	next.Descent.From, next.CutAt, next.AdvancedAt, next.Former = next.Opened, now, now, Former{Since: now}
	next.pace(now)
	return next
}
