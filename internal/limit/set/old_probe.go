package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

// A probe is the path that a learned rate takes between two refusals. It starts
// a margin below the estimate, reaches it after one cycle, and passes it as
// slowly as it came. If it is still not refused, the limit has risen, and it
// doubles every few seconds.
//
// With an estimate of 10 a second, a margin of 2% and a cycle of 30 s, the rate
// is 9.8 at first, 10 after 30 s, 10.2 after 60 s, and doubles from 78 s on.

const (
	// leastMargin is how far below a well-measured limit a probe starts.
	// mostMargin is for a limit that was measured over a few requests.
	leastMargin, mostMargin = 0.02, 0.2
	// slowestRate keeps an estimate from starving itself of evidence.
	slowestRate = 1.0 / 60
	// Until spentAfter cycles, a probe is still spending what it saved below the estimate.
	spentAfter = 1.4
	// boldAfter cycles, a rate is so far past its estimate that the estimate is out of date.
	boldAfter = 2.6
	// doublingTime lets a one-second window refuse us before we are a tenth past it.
	doublingTime Seconds = 7
	// doublingTrips does the same where refusals are slow to come back.
	doublingTrips = 8

	// A probe ends in a refusal after about two cycles. A full cycle is
	// cycleRequests, so that few are refused, but no more than longestCycle, so
	// that a rise is noticed within two minutes.
	cycleRequests float64 = 300
	longestCycle  Seconds = 31
	// The bounds on that: a fast limit's refusals come many at a time, and a
	// slow limit's must stay under one in a hundred.
	shortestCycle     Seconds = 8
	leastFullRequests float64 = 55
	// quickCycle is the requests in the cycle of a mere guess. At a low rate it
	// is cut short after quickTime, down to quickestCycle requests.
	quickCycle, quickestCycle         = 20, 3
	quickTime                 Seconds = 10
)

// Probe is measured in requests at the estimate, but advances with the clock.
type Probe struct {
	Estimate, Margin float64
	Cycle, Progress  float64
}

func guessAt(perSecond float64) Probe {
	perSecond = max(perSecond, slowestRate)
	return Probe{Estimate: perSecond, Margin: leastMargin, Cycle: Clamp(quickTime.At(perSecond), quickestCycle, quickCycle)}
}

// from starts the probe at a rate that is sure to be accepted, within the margins.
func (p Probe) from(proof float64) Probe {
	p.Margin = Clamp(1-proof/p.Estimate+leastMargin/2, leastMargin, mostMargin)
	return p
}

// trusted lengthens the cycle to that many requests, or to a full one.
func (p Probe) trusted(requests float64) Probe {
	p.Cycle = Clamp(requests, p.Cycle, fullCycle(p.Estimate))
	return p
}

func fullCycle(perSecond float64) float64 {
	return max(leastFullRequests, shortestCycle.At(perSecond), min(cycleRequests, longestCycle.At(perSecond)))
}

// lasting makes the cycle at least that long.
func (p Probe) lasting(cycle Seconds) Probe {
	p.Cycle = max(p.Cycle, cycle.At(p.Estimate))
	return p
}

// early says that the rate has not reached the estimate yet.
func (p Probe) early() bool { return p.Progress < p.Cycle }

// bold says that the rate has left the estimate behind.
func (p Probe) bold() bool { return p.Progress > boldAfter*p.Cycle }

// rate takes the time that a refusal needs to come back, which the rate must not outrun.
func (p Probe) rate(feedback Seconds) float64 {
	past := min(p.Progress/p.Cycle, boldAfter) - 1
	perSecond := p.Estimate * (1 + p.Margin*past*past*past)
	if bold := TimeFor(p.Progress-boldAfter*p.Cycle, p.Estimate); bold > 0 {
		doubling := max(doublingTime, doublingTrips*feedback)
		perSecond *= math.Exp2(float64(bold / doubling))
	}
	return perSecond
}
