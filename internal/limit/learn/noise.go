package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A refused call's slot goes to another call, which a server at its limit would
// refuse too. Refusals count only once they are too dense to be the noise that is
// met below the limit. The test is a running log of the odds between the two (CUSUM).

const (
	alarm     = 5.0  // the log of the odds at which refusals count
	overLimit = 0.25 // the share of calls that a server is taken to refuse, beyond its noise, when they come too fast
	// The noise is first taken to be assumedNoise, on the strength of assumedCalls, and is reckoned from at most
	// noiseMemory more. So a new client doubts one refusal, and one that has met none in 300 calls does not.
	assumedNoise, assumedCalls, noiseMemory = 0.01, 40.0, 300.0
	// ownFault is how often a call must be refused again, while others are accepted, for the fault to be its own.
	ownFault = 2
)

// answerOdds is what an answer takes off the log of the odds.
var answerOdds = math.Log(1 - overLimit)

// Noise counts the requests that left below the limit, and those of them that were refused all the same.
type Noise struct{ Seen, Refused float64 }

type suspicion struct {
	odds    float64
	first   Mark  // the refusal at which the odds left zero
	pending Noise // is noise, if they come back to zero
}

func (n *Noise) share() float64 {
	return (n.Refused + assumedNoise*assumedCalls) / (n.Seen + assumedCalls)
}

func (n *Noise) add(more Noise) {
	kept := noiseMemory / max(noiseMemory, n.Seen+more.Seen)
	n.Seen, n.Refused = (n.Seen+more.Seen)*kept, (n.Refused+more.Refused)*kept
}

func (l *Learner) weighAnswer() {
	s := &l.Notes.suspicion
	if l.belowLimits() {
		s.pending.Seen++
	}
	if s.odds += answerOdds; s.odds <= 0 {
		l.Noise.add(s.pending)
		*s = suspicion{}
	}
}

// weighRefusal gives the refused call's slot to another, and says whether the refusal counts.
func (l *Learner) weighRefusal(now limit.Instant, refused Mark, outcome limit.Outcome) bool {
	if l.Pacer != nil {
		l.Pacer.Tokens.Add(now, 1)
	}
	if outcome.TooManyOpen || outcome.PassedOver >= ownFault {
		return outcome.TooManyOpen
	}
	s := &l.Notes.suspicion
	if s.odds == 0 {
		s.first = refused
	}
	if l.belowLimits() {
		s.pending.Seen, s.pending.Refused = s.pending.Seen+1, s.pending.Refused+1
	}
	s.odds += math.Log(1 + overLimit*(1/l.Noise.share()-1))
	return s.odds > alarm
}

// belowLimits says whether calls are leaving below a limit that has been measured.
func (l *Learner) belowLimits() bool {
	if l.Cap.Level > 0 {
		return l.mostOpen() <= math.Round(l.Cap.Level)
	}
	return l.Measured.Calls > 0 && l.Rate.belowLevel()
}
