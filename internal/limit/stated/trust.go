package stated

import "github.com/evenpace-go/evenpace/internal/limit"

// A header is a claim, which outcomes test. A balance that has never moved may
// be nonsense, and so may a figure that was only assumed. So the first time that
// it would hold a call back, that call goes anyway, as a trial. A refusal bears
// the figure out. If the trial is accepted the figure holds nothing back, until
// it is seen to move.

const (
	// trialAfter is how often a balance must repeat before it is tried.
	trialAfter = 2
	// shortestTrial is the shortest hold that a call cannot pass by luck of timing.
	shortestTrial limit.Seconds = 0.15
	// surprisingWait is the shortest hold that is worth a second opinion.
	surprisingWait limit.Seconds = 60
)

// Standing is how far a quota is borne out.
type Standing int

// The standings. The values are stored, so they never change.
const (
	Assumed Standing = iota // configured or announced, with no balance seen yet
	Stated                  // a balance has been read
	Live                    // the balance has moved, or a trial was refused
)

// Trust is what outcomes have shown of a quota's readings.
type Trust struct {
	Standing Standing
	// Remaining is the last reading, and Repeats how often it has come again.
	Remaining float64
	Repeats   int `json:",omitzero"`
	// TriedAt is when the trial left, if it has. Disproved says that it was accepted.
	TriedAt   limit.Instant `json:",omitzero"`
	Disproved bool          `json:",omitzero"`
	// Doubting says that the last reading was set aside.
	Doubting bool `json:",omitzero"`
}

// Believes says whether to take a reading that leaves too little for a call. A long hold
// needs a balance that was seen to count down to it, or a refusal, or a second reading.
func (t *Trust) Believes(s *Sighting, waitLimit limit.Seconds, expected bool) bool {
	countedDown := t.Standing == Live || t.Standing == Stated && t.Remaining > s.Remaining
	switch {
	case s.Reset > limit.LongestReset, s.Reset > waitLimit && !countedDown:
		return false
	case s.Reset <= surprisingWait:
		return true
	case !countedDown:
		return s.Refused
	}
	t.Doubting = !t.Doubting && !expected
	return !t.Doubting
}

// Hear takes a reading that is believed.
func (t *Trust) Hear(s *Sighting, resized bool) {
	switch {
	case t.Standing == Assumed || resized:
		*t = Trust{Standing: max(t.Standing, Stated)}
		if s.Limit == 0 && s.Precision == 0 {
			// Nothing says when more will come, so a first wait would be a blind one.
			t.Repeats = trialAfter
		}
	case s.Remaining != t.Remaining, s.Refused && t.IsTrial(s.Ticket):
		*t = Trust{Standing: Live}
	case !s.Refused:
		t.Repeats++
		t.Disproved = t.Disproved || t.IsTrial(s.Ticket)
	}
	t.Remaining = s.Remaining
}

// Accept takes a success that stated no balance. One trial may only have overtaken the call before it, so it takes two.
func (t *Trust) Accept(ticket limit.Ticket) {
	if t.Standing == Assumed && t.IsTrial(ticket) {
		t.TriedAt, t.Disproved, t.Repeats = 0, t.Repeats > 0, t.Repeats+1
	}
}

// IsTrial says whether a request was the trial, or followed one that was lost.
func (t *Trust) IsTrial(ticket limit.Ticket) bool {
	return t.TriedAt != 0 && ticket.At >= t.TriedAt && !t.Disproved
}

// Tries says whether a call that the count would hold goes as the trial.
func (t *Trust) Tries(counted limit.Supply) bool {
	unproven := t.Standing == Assumed || t.Standing == Stated && t.Repeats >= trialAfter
	return unproven && t.TriedAt == 0 && !t.Disproved && counted.Wait >= shortestTrial
}

// Admit is what is admitted, given what the count allows.
func (t *Trust) Admit(counted limit.Supply) limit.Supply {
	switch {
	case t.Disproved:
		return limit.Ample
	case t.Tries(counted):
		return limit.Supply{Room: 1}
	}
	return counted.By(limit.ByQuota)
}
