package limit

// When a server reopens after a long closure, the closure was one of three things.
//
//   - An outage, if the server has let us be refused cheaply before, or this is
//     the first and came out of steady traffic. The rate goes back to what it was.
//   - A window, if it came within the first moments, or if two rounds (from one
//     opening to the next) agree. The rate is the round's requests over its length:
//     60 accepted and then nothing for a minute is one a second.
//   - A lockout otherwise. The rate is held below the one that brought it, and is
//     not raised again for many times as long as the lockout lasted.

const (
	// costlyClosure is the least that counts as long.
	costlyClosure Seconds = 5
	// firstMoments of traffic: a server that shuts within them objects to the burst.
	firstMoments Seconds = 2
	// longestDoubt bounds the cycle of a first guess at a window that no stated wait supports.
	longestDoubt Seconds = 27
	// A closure that is less than 1/minorShare of its round says little about a window.
	minorShare = 5
	// likeness is how far apart two rounds' figures may be and still agree.
	likeness = 1.3

	// The part of a rate that is kept after it brought a lockout: if the user gave
	// it, so that only jitter was at fault; if a probe climbed to it; and if it
	// had already been lowered once.
	keptOfKnown, keptOfProbed, keptOfLowered = 0.93, 0.85, 0.7
	// waryCycles is a lockout's cycle, in lengths of the lockout. Lockouts then
	// take a twentieth of the time at most.
	waryCycles = 10
)

// Round is the traffic from one opening of the server to the next.
type Round struct {
	Passed float64
	// Length is the whole of it, and Shut the closure that ended it.
	Length, Shut Seconds
	// Gap is the silence that came before the probe that was accepted.
	Gap Seconds
	// Pace is the rate at which requests were leaving when the server shut.
	Pace float64
}

func (r Round) rate() float64 { return rateOf(max(r.Passed, 1), r.Length) }

func alike(a, b float64) bool { return a <= likeness*b && b <= likeness*a }

// reopening is what is known when a long closure ends.
type reopening struct {
	Round
	// last is the round before, or the zero Round.
	last Round
	// before is the probe that was under way when the server shut.
	before Probe
	// lenient says that the server has refused without shutting, stated that it
	// named its wait, known that the user gave the rate, and crowded that too
	// many open requests may be the cause.
	lenient, stated, known, crowded bool
}

type cause int

const (
	outage cause = iota
	window
	lockout
)

func (r reopening) cause() cause {
	first := r.last == Round{}
	repeated := !first && r.Length < minorShare*r.Shut
	sameRate := alike(r.rate(), r.last.rate()) && r.Pace < 3*r.rate()
	sameCount := alike(r.Passed, r.last.Passed) && r.Pace*likeness < r.last.Pace
	switch {
	case !first && (repeated && r.lenient || sameCount || repeated && sameRate):
		return window
	case r.lenient:
		return outage
	case !first || r.known || r.crowded:
		return lockout
	case r.Length-r.Shut < firstMoments:
		return window
	}
	return outage
}

// probe is where the rate starts from again.
func (r reopening) probe() Probe {
	switch r.cause() {
	case outage:
		if r.before.Cycle > quickCycle && r.Pace < likeness*r.before.Estimate {
			r.before.Progress = 0
			return r.before
		}
		return guessAt(keptOfProbed * r.Pace)
	case window:
		p := measuredAt(r.rate(), r.Passed)
		if r.last == (Round{}) && !r.stated {
			p.Margin, p.Cycle = leastMargin, min(r.Length/boldAfter*likeness, longestDoubt).at(p.Estimate)
			return p
		}
		p.Margin, p.Cycle = leastMargin, 0
		return p.lasting(r.Length / 2)
	}
	kept := keptOfProbed
	switch {
	case r.last == Round{} && r.known:
		kept = keptOfKnown
	case r.last != Round{} && r.before.early():
		kept = keptOfLowered
	}
	p := guessAt(kept * r.Pace).lasting(waryCycles * r.Shut)
	p.Estimate /= 1 - p.Margin
	return p
}

// reopen ends a closure, given when the request left that got through.
func (l *Learner) reopen(now, acceptedAt Instant) {
	c, flow := l.Closure, &l.set.Flow
	opened := Tally{At: acceptedAt, Sent: l.Run.Last + 1, Passed: l.Run.Last + 1 - flow.Missed}
	l.Closure, l.Run.Length = nil, 0
	shut := acceptedAt.Sub(c.Since)
	switch {
	case shut <= l.Feedback:
		// It was accepted before we had stopped sending.
		l.pace(now)
	case shut >= costlyClosure:
		l.endRound(now, opened, shut, c.Until > 0)
	case l.Open.Cap > 0:
	case l.Empty.Passed+blindRun < opened.Passed:
		l.measure(now, l.Empty, opened, true)
		l.Earlier, l.Empty = l.Empty, opened
	case l.Measured:
		l.measure(now, l.Earlier, opened, true)
		l.Empty = opened
	default:
		l.start(now, guessAt(min(l.Probe.Estimate, rateOf(opened.Passed+1-l.Earlier.Passed, opened.timeSince(l.Earlier)))))
		l.Earlier, l.Empty, l.Measured = opened, opened, true
	}
}

func (l *Learner) endRound(now Instant, opened Tally, shut Seconds, stated bool) {
	from := l.Opened
	if spell := l.set.Flow.Spell; spell.At > from.At && spell.At <= l.Run.From.At {
		from = spell
	}
	crowd := l.refusal(now, l.Run.Open, false)
	r := reopening{
		Round: Round{Passed: opened.Passed - from.Passed, Length: opened.timeSince(from), Shut: shut, Gap: opened.At.Sub(l.Run.LastAt), Pace: l.Pace},
		last:  l.Round, before: l.Before,
		lenient: l.Lenient, stated: stated, known: l.set.Known != nil, crowded: l.Open.crowded(crowd),
	}
	switch r.cause() {
	case lockout:
		if r.crowded {
			l.Open.impose(now, keptOfProbed*crowd.open)
			l.Open.RaiseAfter = now.Add(2 * waryCycles * shut)
		}
		l.Proof = 0
	case window:
		l.Open, l.Proof = OpenCap{Wrong: l.Open.Wrong}, r.rate()
	}
	l.Round, l.Opened, l.Earlier, l.Empty, l.Measured = r.Round, opened, opened, opened, true
	l.Doubts = 0
	l.start(now, r.probe())
}
