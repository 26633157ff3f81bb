package set

import (
	. "github.com/evenpace-go/evenpace/internal/limit"
)

import "slices"

// A round is the traffic from one opening of the server to the next. When a
// round ends in a long closure, that was one of three things.
//
//   - A window, if the server was shut for longer than it was open. The rate is
//     the round's requests over its length: 60 accepted and then nothing until a
//     minute is up is one a second.
//   - A lockout, if no such window could have shut the server for so long, or if
//     the rate was one that the user gave. The rate is held below the one that
//     brought it, and not raised for many times as long as the lockout lasted.
//   - An outage, if it came out of steady traffic. The rate goes back to what it was.

const (
	// costlyClosure is the least that counts as long.
	costlyClosure Seconds = 5
	// longestDoubt bounds the cycle of a first guess at a window that no stated wait supports.
	longestDoubt Seconds = 27
	// A closure that is less than 1/minorShare of its round says little about a window.
	minorShare = 5
	// likeness is how far apart two rates may be and still agree.
	likeness = 1.4

	// The part of a rate that is kept after it brought a lockout: if the user gave
	// it, so that only jitter was at fault; if a probe climbed to it; and if it
	// had already been lowered once.
	keptOfKnown, keptOfProbed, keptOfLowered = 0.93, 0.85, 0.7
	// waryCycles is a lockout's cycle, in lengths of the lockout. Lockouts then
	// take a twentieth of the time at most.
	waryCycles = 10
)

// usualWindows are the lengths that people configure.
var usualWindows = []Seconds{10, 15, 20, 30, 60, 120, 300, 600, 900}

// Ending is what a round's closure is taken to have been. The values are stored.
type Ending int

// The endings.
const (
	NoRound Ending = iota
	Outage
	FullWindow
	Lockout
)

// Round is the traffic from one opening of the server to the next.
type Round struct {
	Ending Ending
	Passed float64
	// Length is the whole of it, and Shut the closure that ended it.
	Length, Shut Seconds
	// Gap is the silence that came before the probe that was accepted.
	Gap Seconds
	// Pace is the rate at which requests were leaving when the server shut.
	Pace float64
}

func (r Round) Rate() float64 { return RateOf(max(r.Passed, 1), r.Length) }

// window is the length of the server's window, or zero if it is not known to have one.
func (r Round) window() Seconds {
	if r.Ending != FullWindow {
		return 0
	}
	return r.Length
}

// reopening is what is known when a long closure ends.
type reopening struct {
	Round
	last Round
	// before is the probe that was under way when the server shut.
	before Probe
	// lenient says that the server has refused without shutting, stated that it
	// named its wait, known that the user gave the rate, and crowded that too
	// many open requests may be the cause.
	lenient, stated, known, crowded bool
}

func (r reopening) ending() Ending {
	repeated := r.last.Ending != NoRound && r.Length < minorShare*r.Shut
	switch last := r.last; {
	case r.lenient && repeated:
		return FullWindow
	case r.lenient:
		return Outage
	case last.Ending == FullWindow:
		// It takes a window's worth of requests to shut a window, and it opens a length after the first.
		fits := r.Shut-r.Gap/2 <= last.Length-TimeFor(last.Passed, r.Pace) && r.Rate() < likeness*last.Rate()
		if fits || r.Pace < likeness*last.Rate() {
			return FullWindow
		}
	case last.Ending == Lockout, r.known, r.crowded:
	case repeated, 2*r.Shut > r.Length:
		return FullWindow
	case last.Ending == NoRound:
		return Outage
	}
	return Lockout
}

// snapped is the round of a window, which opened at some time in the gap
// before the probe that got through: most likely after a usual length.
func (r reopening) snapped() Round {
	for _, length := range slices.Backward(usualWindows) {
		if !r.stated && length <= r.Length && length > r.Length-r.Gap {
			r.Length = length
			break
		}
	}
	if r.last.Ending == FullWindow && r.Passed > likeness*r.last.Passed && r.Rate() < likeness*r.last.Rate() {
		// It spanned several windows.
		r.Passed, r.Length = r.last.Length.At(max(r.Rate(), min(r.before.Estimate, r.Pace))), r.last.Length
	}
	return r.Round
}

// probe is where the rate starts from again.
func (r reopening) probe() Probe {
	switch first := r.last.Ending == NoRound; {
	case r.Ending == Outage && r.before.Cycle > quickCycle && r.Pace < likeness*r.before.Estimate:
		r.before.Progress = 0
		return r.before
	case r.Ending == Outage:
		return guessAt(keptOfProbed * r.Pace)
	case r.Ending == FullWindow:
		// It may be a lockout after all, so a first guess is left soon after one length.
		cycle := max(r.Length/2, min(r.Length, longestWindowCycle))
		if first && !r.stated {
			cycle = min(r.Length/2, longestDoubt)
			if r.Passed < quickCycle {
				// So few cannot bunch up by much.
				cycle /= 2
			}
		}
		return Probe{Estimate: max(r.Rate(), slowestRate), Margin: leastMargin}.lasting(cycle)
	case first && r.known:
		return r.wary(keptOfKnown)
	case r.last.Ending == Lockout && r.before.early():
		return r.wary(keptOfLowered)
	}
	return r.wary(keptOfProbed)
}

func (r reopening) wary(kept float64) Probe {
	return guessAt(kept * r.Pace / (1 - leastMargin)).lasting(waryCycles * r.Shut)
}

// reopen ends a closure, given when the request left that got through.
func (l *Learner) reopen(now, acceptedAt Instant) {
	c := l.Closure
	opened := Tally{At: acceptedAt, Sent: l.Run.Last + 1, Passed: l.Run.Last + 1 - l.set.Flow.Missed}
	l.Closure, l.Run.Length = nil, 0
	shut := acceptedAt.Sub(c.Since)
	if shut <= l.Feedback {
		// It was accepted before we had stopped sending.
		l.pace(now)
		return
	}
	l.Noise.Pending, l.Noise.Excess = 0, 0
	switch before := l.Before; {
	case l.uncounted():
		l.start(now, guessAt(min(l.Probe.Estimate, l.Rate())).lasting(shortestCycle))
	case shut >= costlyClosure:
		l.Proof = before.Proof
		l.endRound(now, opened, shut, c.Until > 0)
		return
	case l.Open.Cap > 0:
		l.lower(now, opened, l.refusal(now, l.Run.Open, false), closure)
	case l.Open.explains(l.refusal(now, l.Run.Open, false)):
		l.start(now, before.Probe)
	case before.Empty != Tally{} && (l.Lenient || between(before.Empty, opened).passed >= quickCycle/2):
		l.Probe, l.Proof, l.Empty = before.Probe, before.Proof, before.Empty
		l.measure(now, l.Empty, opened, closure)
	default:
		// The first burst is either a window's worth, or a bucket's on top of its
		// refill, unless it was all still open and so may have filled a cap.
		round, refill := between(l.Opened, opened), between(l.Run.From, opened)
		guess := min(l.Probe.Estimate, round.most())
		if l.Run.Open < nearPeak*round.passed || l.set.Flow.Trip < workFactor*l.Feedback {
			guess = min(guess, max(RateOf(round.passed, 1), RateOf(refill.passed+2, refill.elapsed)))
		}
		l.start(now, guessAt(guess))
		l.Proof, l.Hit, l.Measured = 0, round.most(), true
	}
	l.Lenient = true
}

func (l *Learner) endRound(now Instant, opened Tally, shut Seconds, stated bool) {
	from := l.Opened
	if spell := l.set.Flow.Spell; spell.At > from.At && spell.At <= l.Run.From.At {
		from = spell
	}
	crowd := l.refusal(now, l.Run.Open, false)
	r := reopening{
		Round: Round{Passed: opened.Passed - from.Passed, Length: opened.timeSince(from), Shut: shut, Gap: opened.At.Sub(l.Run.LastAt), Pace: l.Before.Pace},
		last:  l.Round, before: l.Before.Probe,
		lenient: l.Lenient, stated: stated, known: l.set.Known != nil, crowded: l.Open.crowded(crowd),
	}
	switch r.Ending = r.ending(); r.Ending {
	case Lockout:
		if l.Proof = 0; r.crowded {
			l.Open.impose(now, keptOfProbed*crowd.open)
			l.Open.RaiseAfter = now.Add(2 * waryCycles * shut)
		}
	case FullWindow:
		r.Round = r.snapped()
		l.Open, l.Proof, l.Hit = OpenCap{Wrong: l.Open.Wrong}, keptInWindow*r.Rate(), r.Rate()
	}
	if r.Ending != Outage || l.Round.Ending != FullWindow {
		l.Round = r.Round
	}
	l.Opened, l.Empty, l.Measured = opened, opened, true
	l.start(now, r.probe())
}
