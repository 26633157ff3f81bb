package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Start just below a limit that was learned, reach it after one cycle, and then
// leave it ever faster, since it may have been wrong or have risen. The cycle is
// as long as the evidence is good, so a poor guess is soon left.
//
// With 50 a second and a cycle of 500 calls, the rate starts at 49. It is 50
// after 10 s, 54 after 20 s and 75 after 30 s, unless a refusal measures it again.

const (
	// margin is how far below its level a probe starts.
	margin = 0.02
	// steepness is the logarithm of how much more each cycle adds than the one before.
	steepness = 1.5
	// linger is the calls of a cycle for each call of evidence.
	linger = 2.0
	// A cycle is at most longestCycleTime, so that a raised limit is found within two
	// minutes, or longestCycleCalls if that is more, so that a slow rate is seldom refused.
	longestCycleTime  limit.Seconds = 25
	longestCycleCalls               = 120.0
	// resumedCycles of those make the cycle of a rate that was stored.
	resumedCycles = 1.5
	// farthest bounds how far a probe goes beyond its level, so that the figures stay finite.
	farthest = 1e6
)

// Probe is a learned limit, and how far it has been tried since.
type Probe struct {
	Level float64
	// Cycle and Progress are times, counted in calls at the level.
	Cycle, Progress float64
}

func longestCycle(perSecond float64) float64 {
	return max(longestCycleCalls, longestCycleTime.At(perSecond))
}

// cycleFor is never shorter than a few round trips, in which a refusal could not be heard.
func (l *Learner) cycleFor(evidence, perSecond float64) float64 {
	return max(min(few+linger*evidence, longestCycle(perSecond)), few*(l.Feedback+l.config.Lag).At(perSecond))
}

func (p Probe) factor() float64 {
	return min(farthest, 1-margin+margin*math.Expm1(steepness*p.Progress/p.Cycle)/math.Expm1(steepness))
}

func (p Probe) value() float64 { return p.Level * p.factor() }

func (p *Probe) advance(calls float64) { p.Progress += calls / p.factor() }

func (p Probe) belowLevel() bool { return p.Progress < p.Cycle }

func (p Probe) outgrown() bool { return p.Level > 0 && p.factor() > 2 }

func (p Probe) sound() bool { return p.Level > 0 && p.Cycle > 0 && p.Progress >= 0 }
