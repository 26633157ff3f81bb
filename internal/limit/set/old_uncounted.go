package set

import (
	. "github.com/evenpace-go/evenpace/internal/limit"
)

// A fleet's member of the first release drops the learner's counts at each of
// its visits. Until it has gone nothing can be measured, so a refusal only
// lowers the rate by a part, which is then held for a full cycle.

const (
	// A cut that is refused again within firstSigns was far too small, so the next keeps only keptOfRefuted.
	firstSigns    Seconds = 2
	keptOfRefuted float64 = 0.6
)

func (l *Learner) uncounted() bool { return false }

func (l *Learner) lowerUncounted(now Instant) {
	if now < l.CutAt.Add(l.set.config.Lag) {
		// The other members were still on leases from before the last cut.
		return
	}
	// A bold probe may have been far past the limit.
	refusedAt := l.set.pacedRate()
	kept := keptOfProbed
	if now < l.CutAt.Add(firstSigns) {
		kept = keptOfRefuted
	}
	probe := guessAt(kept * Clamp(likeness*l.Probe.Estimate, blindCut*refusedAt, refusedAt))
	l.start(now, probe.trusted(fullCycle(probe.Estimate)))
}
