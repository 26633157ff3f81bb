package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

// The learner blames a refusal on the narrowest thing that explains it:
//
//  1. its own call, if that was refused before while others got through (history.go);
//  2. a closure, if everything is being refused (closure.go);
//  3. the rate before the last cut, if the request had left or been leased by then;
//  4. noise, if the server has accepted more than is being sent (noise.go);
//  5. the number of open requests (opencap.go);
//  6. and only then the rate (measure.go).

const (
	// blindCut is what is kept of a rate that was refused with nothing to measure.
	blindCut = 0.7
	// Each further refusal of the first episode keeps deeperCut of the rest, up to
	// deepestCut times: the more are refused, the further off we are.
	deeperCut, deepestCut = 0.85, 8
	// passedOverRun is the run of refusals needed, for each time that a call was
	// passed over, before that call's refusal counts.
	passedOverRun = 3
	// badCall is how often a call must be passed over for it to be plainly at fault.
	badCall = 2
	// feedbackWeight is the part that each refusal has in their mean round trip.
	feedbackWeight = 0.25
	// prematureRun premature refusals make the next one suspect: a measured limit does not keep coming early.
	prematureRun = 3
	// nearHit is how close to where a cluster came an estimate must be, to owe nothing to noise.
	nearHit = 0.9
)

// refuse takes a refusal that no stated quota explains, and the wait that it asked for.
func (l *Learner) refuse(now Instant, ticket Ticket, outcome Outcome, wait Seconds) {
	before := l.set.Flow.before(ticket)
	again := l.record(now, ticket, before)
	if l.Closure == nil && l.ownFault(outcome.PassedOver, before) {
		if l.replace(); outcome.PassedOver >= badCall && !l.uncounted() {
			// Where one call always fails, the next to be refused may be another.
			l.Premature = prematureRun
		}
		return
	}
	if l.Feedback += (outcome.RoundTrip - l.Feedback) * feedbackWeight; l.CutAt < 0 {
		l.Feedback = outcome.RoundTrip
	}
	if l.Closure == nil {
		switch l.Noise.count(l.view()); {
		case again:
		case l.leftAtOldRate(ticket):
			l.deepen(now, ticket.Open)
		default:
			l.judge(now, ticket, before, l.refusal(now, ticket.Open, outcome.TooManyOpen))
		}
		declared := outcome.BindsScope && wait > 0 && wait <= l.set.config.WaitLimit
		if declared || l.Run.shut(l.noiseShare(), wait > 0) {
			l.Closure = &Closure{Since: l.Run.From.At}
		}
	}
	if l.Closure != nil {
		l.stayShut(now, outcome, wait)
	}
}

// record counts a refusal, and says whether it only repeats the last one's call.
func (l *Learner) record(now Instant, ticket Ticket, before Tally) (again bool) {
	l.set.Flow.Missed++
	if ticket.Number < l.Empty.Sent {
		// It was overtaken by the refusal that began the span.
		l.Empty.Passed--
	}
	again = ticket.Demand.Call != 0 && ticket.Demand.Call == l.Run.Call
	switch {
	case l.Closure != nil:
		l.Run.Last, l.Run.LastAt = max(l.Run.Last, ticket.Number), max(l.Run.LastAt, ticket.At)
	case l.Run.extend(before, ticket):
		l.Before = Before{l.Probe, l.Proof, l.Empty, l.set.trueRate(now)}
		return false
	}
	return again
}

// calm says that few are known to have been refused since the span began, so that a refusal
// may have another cause than the rate.
func (l *Learner) calm(at Tally) bool {
	return l.Noise.known() || !l.uncounted() && !between(l.Empty, at).crushed()
}

func (l *Learner) ownFault(passedOver int, before Tally) bool {
	return (passedOver > 1 || l.calm(before)) && l.Run.Count < float64(passedOverRun*passedOver)
}

// leftAtOldRate allows for the leases that a fleet is still spending after a cut.
// Their refusals would pass for noise, since they come below a proven rate.
// That holds only while a measured rate is doing the limiting.
func (l *Learner) leftAtOldRate(ticket Ticket) bool {
	if l.Measured && l.Open.Cap == 0 {
		return ticket.At <= l.CutAt.Add(l.set.config.Lag)
	}
	return ticket.At <= l.CutAt
}

// deepen takes another refusal of requests that left at the old rate.
func (l *Learner) deepen(now Instant, open float64) {
	if l.Open.Cap > 0 {
		l.Open.miss(open)
		return
	}
	// A fast rate has many on their way, and it is their share that tells.
	weight := min(1, deepestCut/l.Feedback.At(l.set.givenRate()))
	if l.Measured || float64(l.Deepened)*weight >= deepestCut {
		return
	}
	l.Probe.Estimate = max(slowestRate, l.Probe.Estimate*math.Pow(deeperCut, weight))
	if l.Deepened++; l.Deepened >= blindRun {
		l.Hit = l.Probe.Estimate
	}
	l.pace(now)
}

// stayShut takes a refusal during a closure.
func (l *Learner) stayShut(now Instant, outcome Outcome, wait Seconds) {
	c, flow := l.Closure, &l.set.Flow
	c.refuse(now, wait, outcome)
	c.schedule(now, l.Round.Gap, l.set.config.WaitLimit)
	if c.Unanswered = 0; l.Run.Last+1 < flow.Sent {
		c.Unanswered = flow.LastSend
	}
	l.noticeOutage(now)
}

// noticeOutage ends a closure of bare 503s that has lasted too long to be a limiter's.
func (l *Learner) noticeOutage(now Instant) {
	if c := l.Closure; c.Overloaded && now > c.Since.Add(costlyClosure) {
		l.Closure, l.Down, l.Measured, l.Run.Length = nil, true, false, 0
		l.start(now, l.Before.Probe)
	}
}

// judge tells noise from a limit.
func (l *Learner) judge(now Instant, ticket Ticket, before Tally, r refusal) {
	if l.Open.accountsFor(r.open) && l.Run.Count > 1 {
		// Two in a row above a cap that held need no more testing.
		l.lower(now, before, r, cluster)
		return
	}
	belowProof := l.set.pacedRate() < l.Proof && l.calm(before)
	// Only a measurement ends a run of premature refusals, and that needs counts.
	premature := l.Premature >= prematureRun && !l.uncounted()
	if !l.Noise.known() && l.Noise.Pending == 0 && !belowProof && !premature {
		// With nothing accepted since the last refusal there is nothing new to measure.
		if l.Run.Length == 1 || before.Passed > l.Run.From.Passed {
			l.lower(now, before, r, loneRefusal)
		}
		return
	}
	// With no call to take the refused one's place, a limit would show no cluster.
	testable := ticket.Demand.Backlog != 1 && l.Spare < l.mostSpare() || between(l.Empty, before).share() < lightShare
	if !testable || !l.Noise.tolerate(l.view()) {
		l.lower(now, before, r, cluster)
		return
	}
	if l.replace(); l.Open.suspect(r) {
		l.Noise = Noise{}
		l.start(now, l.Probe)
	}
}

// replace lets another request have a refused one's slot.
func (l *Learner) replace() { l.Spare = min(l.Spare+1, l.mostSpare()) }

func (l *Learner) mostSpare() float64 { return mostCluster + l.Slack.At(l.Rate()) }

// noiseShare is zero unless noise is known.
func (l *Learner) noiseShare() float64 {
	if !l.Noise.known() {
		return 0
	}
	return l.Noise.share()
}

func (l *Learner) view() view {
	return view{
		// While refused requests are replaced, a limit refuses each replacement a round trip later.
		limited: 1 / (l.Feedback.At(min(l.Rate(), l.set.Flow.Rate())) + 2),
		safe:    l.set.pacedRate() < l.Proof*(1+leastMargin/2) || l.Open.Cap > 0 && !l.Open.raised(),
	}
}

// undoCuts follows the discovery of noise. Only a cluster still says where the limit is.
func (l *Learner) undoCuts() {
	switch {
	case l.Hit == 0:
		l.Probe = guessAt(max(l.Probe.Estimate, blindCut*l.set.givenRate()))
	case l.Probe.Estimate < nearHit*l.Hit:
		l.Probe = guessAt(l.Probe.Estimate)
	}
}

func (l *Learner) refusal(now Instant, open float64, declared bool) refusal {
	flow := &l.set.Flow
	return refusal{
		now: now, open: open, declared: declared, trip: flow.Trip, feedback: l.Feedback,
		paced: l.Proof, passed: flow.Sent - flow.Missed,
	}
}

// lower answers a refusal that is about the limit. empty is the tally before the refused request.
func (l *Learner) lower(now Instant, empty Tally, r refusal, end spanEnd) {
	capped := l.Open.Cap > 0
	switch {
	case l.CutAt < 0:
		l.Open.explains(r)
		l.start(now, guessAt(blindCut*l.Rate()))
	case l.Open.explains(r):
		l.start(now, l.Probe)
	case capped:
		// The cap was wrong, and what it let through is the best guess at a rate.
		l.start(now, guessAt(max(l.Probe.Estimate, blindCut*RateOf(r.open, max(r.trip, r.feedback)))))
	case l.uncounted():
		l.lowerUncounted(now)
	case l.Empty == Tally{} && blindCut*l.Rate() > l.Probe.Estimate:
		// The probe has left a stored estimate far behind.
		l.start(now, guessAt(blindCut*l.Rate()).lasting(shortestCycle))
	case l.Empty == Tally{}:
		// The estimate came from a store, with no count to go with it.
		l.start(now, guessAt(min(l.Probe.Estimate, l.Rate())).from(l.Proof).trusted(l.Probe.Progress*trustedSpans).lasting(shortestCycle))
	default:
		l.measure(now, l.Empty, empty, end)
		return
	}
	l.Empty = empty
}
