package set

import (
	. "github.com/evenpace-go/evenpace/internal/limit"
)

// A span is the traffic between two moments at which the server had no
// allowance. What it accepted in a span is proof of that rate. The best proof
// stands until a cluster of refusals below it shows that the limit has fallen,
// so no stray refusal can undo it.
//
// Say that 600 were accepted in a minute, and that the next refusal comes at 11
// a second. The rate goes back to 10. A refusal at 9.9 changes nothing by itself.

const (
	// soundSpan requests measure a rate to within leastMargin. A shorter span is added to the next.
	soundSpan = 50
	// crushedShare is more than noise usually refuses, and less than a first guess
	// at a limit does. Under crushedCount refusals, a share means little.
	crushedShare, crushedCount = 0.25, 4
	// surprise is how far above the mean rate of a span its last rate may be
	// before the mean says little: the server's allowance went unused.
	surprise = 1.06
	// A measurement is trusted for a cycle of trustedSpans times its requests, if
	// the rate that was refused is close to it, and of doubtfulSpans otherwise.
	trustedSpans, doubtfulSpans = 6, 0.25
	// Traffic that waits for nothing, and has a request open less than lightLoad
	// of the time, is not slowed for fewer refusals than lightShare. It is more
	// likely to be meeting noise than a limit.
	lightShare, lightLoad = 0.1, 0.5
	// noisyCycles lengthens a probe under noise, where its end costs several
	// refusals, up to longestNoisyCycle.
	noisyCycles               = 2.5
	longestNoisyCycle Seconds = 38
	// keptInWindow is the part of a proof that outlives a span shorter than the
	// server's window, which gives back only what was sent one length ago.
	keptInWindow = 0.9
	// closureCycles is the least cycle after a closure, in lengths of it.
	closureCycles = 4
	// longestWindowCycle keeps a probe from turning bold before a minute's window could refuse it.
	longestWindowCycle Seconds = 34
)

type span struct {
	sent, passed float64
	elapsed      Seconds
}

func between(from, to Tally) span {
	return span{sent: max(1, to.Sent-from.Sent), passed: max(0, to.Passed-from.Passed), elapsed: to.timeSince(from)}
}

func (s span) share() float64 { return max(1, s.sent-s.passed) / (s.sent + 1) }

// crushed says that too many were refused for it to be usual noise.
func (s span) crushed() bool { return s.sent-s.passed >= crushedCount && s.share() >= crushedShare }

// most and least bound the rate of acceptance. The count may be off by one, and
// the time by as much as requests overtake each other.
func (s span) most() float64 { return RateOf(s.passed+1, s.elapsed) }

func (s span) least(trip Seconds) float64 { return RateOf(max(0, s.passed-1), s.elapsed+trip/2) }

// spanEnd is what showed that the server had no allowance.
type spanEnd int

const (
	loneRefusal spanEnd = iota
	cluster
	closure
)

// measure starts a probe from a span that has just ended.
func (l *Learner) measure(now Instant, from, to Tally, end spanEnd) {
	flow, s := &l.set.Flow, between(from, to)
	l.Measured = true
	refusedAt := l.set.pacedRate()
	if end == closure {
		refusedAt = max(refusedAt, l.Before.Pace)
	} else if !l.set.contested(now) {
		if s.share() < lightShare && flow.Trip.At(flow.Rate()) < lightLoad {
			l.Empty = to
			return
		}
		if s.passed < soundSpan {
			refusedAt = min(refusedAt, max(flow.Rate(), s.most()))
		}
	}
	// One short span may have caught a window's last moments, so it can only halve a proof.
	floor := l.Proof / 2
	if s.elapsed < l.Round.window() {
		floor = l.Proof * keptInWindow
	}
	clustered := end != loneRefusal || s.crushed()
	if clustered {
		l.Proof = min(l.Proof, max(s.least(l.Feedback), floor))
	}
	if s.elapsed >= l.Round.window() {
		l.Proof = max(l.Proof, s.least(l.Feedback))
	}
	l.Proof = min(l.Proof, refusedAt)

	probe := l.estimate(s, refusedAt, end)
	if s.passed >= soundSpan {
		// A probe must not outrun the window, nor cost much of its time in closures.
		least := l.Round.window()
		if end == closure {
			least = max(least, closureCycles*to.At.Sub(l.Run.From.At))
		}
		probe = probe.lasting(min(least, longestWindowCycle))
	}
	if probe.Estimate > s.most() || s.passed >= soundSpan {
		l.Empty = to
	}
	if clustered {
		l.Hit = Clamp(s.most(), l.Proof, refusedAt)
	}
	if l.Premature++; end != loneRefusal || s.passed < soundSpan || l.Probe.Progress > spentAfter*l.Probe.Cycle {
		l.Premature = 0
	}
	if noise := l.Descent.cut(to); noise > 0 {
		l.Noise.assume(noise)
		probe, l.Hit = guessAt(probe.Estimate), 0
	}
	l.start(now, probe)
}

// estimate chooses the next probe.
func (l *Learner) estimate(s span, refusedAt float64, end spanEnd) Probe {
	mean := Clamp(s.most(), l.Proof, refusedAt)
	probe := guessAt(mean).from(l.Proof)
	noisy := l.Noise.known()
	// A probe that got well past its estimate has measured its own pace, not the limit.
	outgrown := l.Probe.bold() && mean > l.Probe.Estimate
	if noisy && !outgrown && mean*surprise > l.Hit && mean < l.Hit*surprise {
		// A cluster can come by chance, but not twice at the same rate.
		return probe.underNoise(l.Probe)
	}
	// Under noise, a refusal that was let pass gave its slot to another request.
	offered, open := s.sent, s.elapsed
	if noisy {
		offered = s.passed + mostCluster
	}
	if end == closure {
		open -= l.set.Flow.LastSend.Sub(l.Run.From.At)
	}
	doubtful := min(s.passed, fullCycle(mean)) * doubtfulSpans
	switch {
	case open > s.elapsed/2 && refusedAt > surprise*max(mean, RateOf(offered+2+l.set.config.Lag.At(refusedAt), open)):
		// The limit is between the mean and the latest rate. Too high a guess
		// costs one refusal, which measures it; too low a guess lasts.
		if probe = guessAt(max((2*mean+refusedAt)/3, blindCut*refusedAt)); noisy || end == closure {
			probe = probe.from(l.Proof)
		}
		return probe.trusted(doubtful)
	case noisy, end == closure && l.Open.Votes > 0 && l.Open.Wrong == 0:
		// The next refusal will tell more: of the noise, or of a cap.
		return probe.trusted(doubtful)
	}
	return probe.trusted(s.passed * trustedSpans)
}

// underNoise gives a probe the cycle that follows from the last one's: longer
// if that ran its course, and shorter if it was cut off.
func (p Probe) underNoise(last Probe) Probe {
	cycle := trustedSpans * last.Cycle
	if last.early() {
		cycle = max(last.Cycle/2, soundSpan)
	}
	full := fullCycle(p.Estimate)
	p.Cycle = Clamp(cycle, p.Cycle, Clamp(longestNoisyCycle.At(p.Estimate), full, noisyCycles*full))
	return p
}
