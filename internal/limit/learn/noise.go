package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Some refusals have nothing to do with the rate, so a refused call's slot goes
// to another call. Were the server at its limit, that one would be refused too.
// Refusals count only once they are too dense to be the noise that is met below
// the limit. The test is a running log of the odds between the two (CUSUM).
//
// With 5% of noise, each refusal adds 1.75 and each answer takes off 0.29, down
// to zero. Three refusals in a row pass 5 and count. Five in a hundred do not.

const (
	// alarm is the log of the odds at which refusals count.
	alarm = 5.0
	// overLimit is the share of calls that a server is taken to refuse, beyond its noise, when they come too fast.
	overLimit = 0.25
	// The noise is first taken to be assumedNoise, on the strength of assumedCalls.
	// So a new client doubts one refusal, and one that has met none in 300 calls does not.
	assumedNoise, assumedCalls = 0.01, 40.0
	// noiseMemory is the most calls that the noise is reckoned from.
	noiseMemory = 300.0
	// ownFault is how often a call must be refused again, while others are accepted, for the fault to be its own.
	ownFault = 2
)

// Noise counts the requests that left below the limit, and those of them that were refused all the same.
type Noise struct{ Seen, Refused float64 }

// suspicion is the test's running state.
type suspicion struct {
	odds float64
	// first is the refusal at which the odds left zero.
	first Mark
	// pending is noise if the odds come back to zero.
	pending Noise
}

func (n *Noise) share() float64 {
	return (n.Refused + assumedNoise*assumedCalls) / (n.Seen + assumedCalls)
}

func (n *Noise) add(more Noise) {
	kept := noiseMemory / max(noiseMemory, n.Seen+more.Seen)
	n.Seen, n.Refused = (n.Seen+more.Seen)*kept, (n.Refused+more.Refused)*kept
}

// falseAlarm takes refusals that counted, came below the limit, and hardly moved it. They are one piece of noise.
func (n *Noise) falseAlarm() { n.add(Noise{1, 1}) }

func (n *Noise) accepted(s *suspicion, belowLimit bool) {
	if belowLimit {
		s.pending.Seen++
	}
	if s.odds > 0 {
		s.odds += math.Log(1 - overLimit)
	}
	if s.odds <= 0 {
		n.add(s.pending)
		*s = suspicion{}
	}
}

func (n *Noise) refused(s *suspicion, refused Mark, belowLimit bool) (counts bool) {
	if s.odds == 0 {
		s.first = refused
	}
	if belowLimit {
		s.pending.Seen, s.pending.Refused = s.pending.Seen+1, s.pending.Refused+1
	}
	s.odds += math.Log(1 + overLimit*(1-n.share())/n.share())
	return s.odds > alarm
}

// isEvidence gives a refused call's slot to another, and says whether the refusal counts.
func (l *Learner) isEvidence(now limit.Instant, refused Mark, outcome limit.Outcome) bool {
	if l.Pacer != nil {
		l.Pacer.Tokens.Add(now, 1)
	}
	return outcome.TooManyOpen || outcome.PassedOver < ownFault && l.Noise.refused(&l.Notes.suspicion, refused, l.belowLimits())
}

// belowLimits says whether calls are leaving below a limit that has been measured.
func (l *Learner) belowLimits() bool {
	if l.Cap.Level > 0 {
		return l.mostOpen() <= math.Round(l.Cap.Level)
	}
	return l.Measured.Calls > 0 && l.Rate.belowLevel()
}
