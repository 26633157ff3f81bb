package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	margin    = 0.02 // how far below its level a trial starts
	steepness = 1.5  // the logarithm of how much more each cycle adds than the one before
	linger    = 2.0  // the calls of a cycle for each call of evidence
	// A cycle is at most longestCycle, so that a raised limit is found within two minutes, or at a slow
	// rate slowCycle calls, so that few are refused. A stored rate's is longer, to outlast a short job.
	longestCycle, storedCycle limit.Seconds = 25, 38
	slowCycle                               = 60.0
)

// Trial is a learned limit, and how far it has been tried. It starts just below
// Level, reaches it after one Cycle, and then leaves it ever faster, since it may
// have been wrong or have risen. Cycle and Progress are times, counted in calls at Level.
type Trial struct{ Level, Cycle, Progress float64 }

// cycleFor is as long as the evidence is good, so a poor guess is soon left. It must
// end before noise would end it, and last the few round trips that a refusal needs.
func (l *Learner) cycleFor(evidence, perSecond float64) float64 {
	longest := min(max(slowCycle, longestCycle.At(perSecond)), few/l.Noise.share())
	return max(min(few+linger*evidence, longest), few*(l.Feedback+l.config.Lag).At(perSecond))
}

func resumed(perSecond float64) Trial {
	return Trial{Level: (1 - margin) * perSecond, Cycle: max(storedCycle.At(perSecond), few*slowCycle)}
}

func (t Trial) factor() float64 {
	return min(1/limit.Epsilon, 1-margin+margin*math.Expm1(steepness*t.Progress/t.Cycle)/math.Expm1(steepness))
}

func (t Trial) value() float64         { return t.Level * t.factor() }
func (t *Trial) advance(calls float64) { t.Progress += calls / t.factor() }
func (t Trial) belowLevel() bool       { return t.Progress < t.Cycle }
func (t Trial) outgrown() bool         { return t.Level > 0 && t.factor() > 2 }
func (t Trial) sound() bool            { return t.Level > 0 && t.Cycle > 0 && t.Progress >= 0 }
