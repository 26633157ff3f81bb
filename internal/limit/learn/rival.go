package learn

import "github.com/evenpace-go/evenpace/internal/limit"

// A retreat must cure something. If closure follows closure and refusals stay
// common, a rival may be taking whatever we leave. Then contest the limit, by
// sending several calls for each that is accepted. That must gain something too.

const (
	uncured    = 26.0 // refusals, beyond those that any limit draws, show that a retreat has failed
	tries      = 4.0  // the calls that a contest sends for each that is accepted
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
		l.endContest(now, max(r.Until, now.Add(affordable*since.Took)))
	case l.State == Contested:
	case r.Excess-curedShare*(l.Passed-r.Passed) >= uncured && r.Since.At > 0 && since.Took > lasting && now >= r.Until && !outcome.Failed:
		l.State, l.Closure, *r = Contested, Closure{}, Retreat{Since: here, Until: now.Add(affordable * since.Took), Gave: since.rate()}
	default:
		return false
	}
	return true
}

// contestSupply is at least a call a second, or a client that has been starved would stay so.
func (l *Learner) contestSupply(now limit.Instant) limit.Supply {
	won := Mark{now, l.Passed}.since(l.Retreat.Since).plus(Stretch{Took: second})
	perSecond := max(1, tries*max(l.Retreat.Gave, won.rate()))
	available := limit.ClosedUntil(now, l.LastSend.Add(limit.TimeFor(1, perSecond)))
	available.Room = min(available.Room, max(1, min(second, now.Sub(l.LastSend)).At(perSecond)))
	return available.By(limit.ByLearner)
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
