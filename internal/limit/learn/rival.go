package learn

import "github.com/evenpace-go/evenpace/internal/limit"

// A retreat must cure something. If refusals go on while the rate falls to a
// quarter, a rival is taking whatever we leave, or they are not about the rate.
// Then forget the limits and let each call's own backoff do the pacing, as the
// rival's does, for ten times as long as it took to find that out.
//
// A rate of 8 a second falls to 2 within 15 s, and every other call is still
// refused. Calls go unpaced for 150 s, and the learner then starts afresh.

const (
	// uncured is how many refusals, beyond those that any limit draws, show that a retreat has failed.
	uncured = 30.0
	// curedShare is the refusals for each call accepted that any limit may draw, besides one for each closure.
	curedShare = 0.15
	// retreatFall is how far the rate must have fallen meanwhile.
	retreatFall = 4.0
)

// Retreat is the closures since refusals were last rare.
type Retreat struct {
	// Since is when it began, and Until when a contest ends.
	Since, Until limit.Instant `json:",omitzero"`
	// From is the highest rate that was measured in it, and Excess its refusals beyond the usual.
	From, Excess float64 `json:",omitzero"`
	// Passed is the count at the last closure, and Refused the refusals since.
	Passed, Refused float64 `json:",omitzero"`
}

// reviewRetreat follows each closure that no window foretold.
func (l *Learner) reviewRetreat(now limit.Instant) {
	r := &l.Retreat
	r.Excess += r.Refused - 1 - curedShare*(l.Passed-r.Passed)
	if r.Passed, r.Refused = l.Passed, 0; r.Excess <= 0 || l.Measured.Calls == 0 {
		*r = Retreat{Since: now, Passed: l.Passed}
	}
	if l.Measured.Calls > 0 {
		r.From = max(r.From, l.Rate.Level)
	}
	if r.Excess >= uncured && retreatFall*l.Rate.Level < r.From {
		contest := Retreat{Until: now.Add(affordable * now.Sub(r.Since))}
		*l = Learner{State: Contested, Retreat: contest, Feedback: l.Feedback, config: l.config, traffic: l.traffic}
	}
}

func (l *Learner) endContest(now limit.Instant) {
	if now >= l.Retreat.Until {
		l.State, l.Retreat, l.Lately = Open, Retreat{}, Stretch{}
	}
}
