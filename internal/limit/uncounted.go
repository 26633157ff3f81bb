package limit

// A fleet's member of the first release drops the learner's counts at each of
// its visits. Until it has gone nothing can be measured, so a refusal only
// lowers the rate by a part, which is then held for a full cycle.

const (
	// recountAfter that long with its counts intact, a fleet has no such member at work.
	recountAfter Seconds = 5
	// A cut that is refused again within firstSigns was far too small, so the next keeps only keptOfRefuted.
	firstSigns    Seconds = 2
	keptOfRefuted float64 = 0.6
)

func (l *Learner) uncounted() bool { return l.set.config.Lag > 0 && l.Opened == Tally{} }

// Recount lets the learner measure again, once its counts have stopped being dropped.
func (s *Set) Recount() {
	if l := s.Learner; l != nil && l.uncounted() && s.Flow.Sent > 0 && s.Flow.LastSend > s.Flow.Spell.At.Add(recountAfter) {
		l.Opened, l.Empty, l.Descent.From = s.Flow.Spell, Tally{}, s.Flow.Spell
	}
}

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
	probe := guessAt(kept * clamp(likeness*l.Probe.Estimate, blindCut*refusedAt, refusedAt))
	l.start(now, probe.trusted(fullCycle(probe.Estimate)))
}
