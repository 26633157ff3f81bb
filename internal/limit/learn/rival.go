package learn

import "github.com/evenpace-go/evenpace/internal/limit"

// A retreat must cure something. If closure follows closure and refusals stay
// common, a rival may be taking whatever we leave. Then stop pacing, and let each
// call's own backoff do it, as the rival's does. That must gain something too.

const (
	uncured    = 22.0 // refusals, beyond those that any limit draws, show that a retreat has failed
	curedShare = 0.25 // the refusals for each call accepted that any limit may draw, besides one for each closure
)

// Retreat is the closures since refusals were last rare, or the contest that followed them.
type Retreat struct {
	Since          Mark
	Until          limit.Instant // when a contest ends or, after one that failed, when another may begin
	Excess, Passed float64       // the refusals beyond the usual, for the calls up to Passed
	Gave           float64       // the rate that the retreat brought
}

// contests takes a refusal, and says whether it belongs to a contest. A failure starts none, since a call has few attempts for those.
func (l *Learner) contests(now limit.Instant, outcome limit.Outcome) bool {
	r, here := &l.Retreat, Mark{now, l.Passed}
	r.Excess++
	switch since := here.since(r.Since); {
	case l.State == Contested && r.Excess > 2*uncured && nearly*since.rate() < r.Gave:
		l.endContest(now, now.Add(affordable*since.Took))
	case l.State == Contested:
	case r.Excess-curedShare*(l.Passed-r.Passed) >= uncured && r.Since.At > 0 && since.Took > lasting && now >= r.Until && !outcome.Failed:
		l.State, l.Closure, *r = Contested, Closure{}, Retreat{Since: here, Until: now.Add(affordable * since.Took), Gave: since.rate()}
	default:
		return false
	}
	return true
}

func (l *Learner) endContest(now, notAgainUntil limit.Instant) {
	l.State, l.Retreat, l.Window, l.CutAt, l.Notes = Open, Retreat{Until: notAgainUntil}, Window{Start: Mark{now, l.Passed}}, now, Notes{}
	l.rest(now)
}

// reviewRetreat follows each closure that no window foretold.
func (l *Learner) reviewRetreat(now limit.Instant) {
	r := &l.Retreat
	r.Excess -= 1 + curedShare*(l.Passed-r.Passed)
	if r.Passed = l.Passed; r.Excess <= 0 || r.Since.At == 0 {
		r.Since, r.Excess = Mark{now, l.Passed}, max(0, r.Excess)
	}
}
