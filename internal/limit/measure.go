package limit

// A span is the traffic between two moments at which the server had no
// allowance. What it accepted in a long span is proof of that rate, and stands
// until a later span contradicts it. So one stray refusal cannot undo it.
//
// Say that 600 were accepted in a minute, and that the next refusal comes after
// three more, in 0.35 s. Three in that time is 10 a second, give or take a
// request, and the rate stays. Three in two seconds would lower it.

const (
	// soundSpan requests make a proof. A shorter span is added to the next.
	soundSpan = 50
	// surprise is how far above the mean rate of a span its last rate may be
	// before the mean says little: the server's allowance went unused.
	surprise = 1.06
	// nearProof is how far above a proof a refused guess may be, for the proof
	// to be the next best guess.
	nearProof = 1.5
	// doubtsToSample refusals that came before the probe reached its estimate
	// show that lowering the rate may not be helping.
	doubtsToSample = 2
	// leastProof requests show a rate well enough to sample below it.
	leastProof = 8
	// Traffic that waits for nothing, and has a request open less than lightLoad
	// of the time, is not slowed for fewer refusals than lightShare. It is more
	// likely to be meeting noise than a limit.
	lightShare, lightLoad = 0.1, 0.5
	// noisyCycles lengthens a probe under noise, where its end costs several refusals.
	noisyCycles = 1.5
)

type span struct {
	sent, passed float64
	elapsed      Seconds
	// shut says that it ends with a closure.
	shut bool
}

func between(from, to Tally) span {
	return span{sent: max(1, to.Sent-from.Sent), passed: max(0, to.Passed-from.Passed), elapsed: to.timeSince(from)}
}

func (s span) share() float64 { return max(1, s.sent-s.passed) / (s.sent + 1) }

// accepted is the rate of acceptance if the count is short by that many.
func (s span) accepted(missing float64) float64 { return rateOf(max(0, s.passed+missing), s.elapsed) }

// measure starts a probe from a span that has just ended.
func (l *Learner) measure(now Instant, from, to Tally, shut bool) {
	flow, s := &l.set.Flow, between(from, to)
	s.shut, l.Measured = shut, true
	current := min(l.rate(), l.set.pacedRate())
	if !l.set.contested(now) && !shut {
		if s.share() < lightShare && flow.Trip.at(flow.rate()) < lightLoad {
			l.Empty = to
			return
		}
		if s.passed < soundSpan {
			current = min(current, max(flow.rate(), s.accepted(1)))
		}
	}
	unused := !shut && current > surprise*rateOf(s.sent+1, s.elapsed)
	switch {
	case unused && s.passed >= soundSpan:
		l.Proof = max(s.accepted(0), min(l.Proof, current))
	case s.passed >= soundSpan:
		l.Proof = s.accepted(0)
	case l.Proof > s.accepted(2):
		l.Proof = 0
	}
	if unused || s.passed >= soundSpan {
		l.Earlier, l.Empty = from, to
	}
	l.doubt(s, current)
	probe := l.estimate(s, current, unused)
	if noisy := l.Noise.share() > 0; !shut && s.passed >= leastProof && (noisy || l.Doubts >= doubtsToSample) {
		l.Sample = l.Noise.newSample(flow.Sent, s, l.Proof, probe)
	}
	l.start(now, probe)
}

// estimate chooses the next probe. current is the rate that was refused.
func (l *Learner) estimate(s span, current float64, unused bool) Probe {
	// Noise takes its share of whatever is sent.
	noise := l.Noise.share()
	proof, mean := l.Proof/(1-noise), s.accepted(1)/(1-noise)
	var probe Probe
	switch {
	case unused:
		// The limit is between the mean and the latest rate. Too high a guess
		// costs one refusal, which measures it; too low a guess lasts.
		probe = guessAt(max((mean+current)/2, blindCut*current))
		probe.Cycle = clamp(s.passed/4, quickCycle, fullCycle(probe.Estimate)/4)
		return probe
	case s.passed < soundSpan && proof > 0 && current < nearProof*proof:
		probe = measuredAt(max(proof, s.accepted(-1)/(1-noise)), 2*soundSpan)
	default:
		probe = measuredAt(max(proof, min(mean, max(current, l.Pace))), s.passed)
	}
	if noise > 0 {
		probe.Cycle *= noisyCycles
	}
	return probe
}

// doubt counts the refusals that a cut should have prevented.
func (l *Learner) doubt(s span, current float64) {
	if accepted := min(s.accepted(1), current); l.Probe.early() && !s.shut {
		l.Doubts, l.Peak = l.Doubts+1, max(l.Peak, accepted)
	} else {
		l.Doubts, l.Peak = min(0, l.Doubts), accepted
	}
}

// endSample takes the requests that the sample came to, and the tally at its last refusal if that ended it.
func (l *Learner) endSample(now Instant, requests float64, last *Tally) {
	s, wasNoisy := l.Sample, l.Noise.share() > 0
	l.Sample = nil
	if last != nil && s.spoilt(requests) {
		l.Peak, l.Proof = 0, 0
		l.Empty = Tally{At: l.CutAt, Sent: s.From, Passed: last.Passed - (requests - s.Refused)}
		l.measure(now, l.Empty, *last, false)
		return
	}
	l.Noise.addSample(requests, s.Refused)
	l.Doubts = -doubtsToSample
	if noise := l.Noise.share(); noise > 0 && !wasNoisy {
		// The cuts cured nothing.
		l.Probe = guessAt(max(l.Peak, l.Probe.Estimate) / (1 - noise))
	}
	l.pace(now)
}
