package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Some servers limit how many requests are open, not how fast they come. If a
// refusal came with enough open to carry the traffic, hold fewer than that: with
// answers of 0.5 s, 20 open carry 40 a second. A closure withdraws the cap.
//
// Others have no limiter, and queue what they cannot do. If even the quickest of
// several answers takes twice what the slowest once did, hold fewer open too. If
// that makes them no quicker, the work has changed, and the cap is withdrawn.

const (
	// crowdCut is what is kept of a count that was refused. It includes requests on their way, so it is rough.
	crowdCut = 0.95
	// nearPeak is how close a refusal must come to the most that were accepted open.
	nearPeak = 0.9
	// batch answers are compared at a time.
	batch = 8.0
	// longQueue is the least delay that is taken for a queue. Shorter ones harm nobody.
	longQueue limit.Seconds = 1
)

// answers is the round trips of the present batch.
type answers struct {
	newest, count     float64
	quickest, slowest limit.Seconds
	// before is the quickest of the last batch, if that set the cap.
	before limit.Seconds
}

func (l *Learner) mostOpen() float64 {
	if l.Cap.Level == 0 {
		return 0
	}
	return max(1, math.Round(l.Cap.value()))
}

// holdsRequests says whether answers take long enough for the server to be keeping requests open at all.
func (l *Learner) holdsRequests() bool { return l.traffic.Trip > 2*l.Feedback }

// crowded says whether a cap of that many would carry the traffic.
func (l *Learner) crowded(open float64) bool {
	return open >= max(1, nearPeak*l.Notes.peak) && l.holdsRequests() && limit.RateOf(open, l.traffic.Trip) >= nearly*l.sending()
}

func (l *Learner) limitOpen(now limit.Instant, open float64) {
	if l.Cap.Level > 0 {
		open = min(open, l.mostOpen()-1)
	}
	open = max(1, open)
	cycle := l.cycleFor(max(l.Cap.Progress, open+few), limit.RateOf(open, max(l.traffic.Trip, l.Feedback, tick)))
	l.Cap, l.CutAt, l.Notes.answers = Probe{Level: open, Cycle: max(cycle, linger*open)}, now, answers{}
}

// watchQueue takes an answer's round trip.
func (l *Learner) watchQueue(now limit.Instant, ticket limit.Ticket, trip limit.Seconds) {
	a := &l.Notes.answers
	if ticket.Number < a.newest {
		// It was overtaken, so it was slow by its own work.
		return
	}
	a.newest = ticket.Number
	if a.count == 0 {
		a.quickest = trip
	}
	a.count, a.quickest, a.slowest = a.count+1, min(a.quickest, trip), max(a.slowest, trip, tick)
	if a.count < batch {
		return
	}
	done := *a
	*a = answers{newest: a.newest}
	switch {
	case l.Unloaded == 0 || done.slowest < l.Unloaded:
		l.Unloaded = done.slowest
	case done.quickest < l.Unloaded+max(l.Unloaded, longQueue):
	case done.before > 0 && done.quickest > nearly*done.before:
		l.Unloaded, l.Cap = done.slowest, Probe{}
	default:
		l.limitOpen(now, (ticket.Open+1)*float64(l.Unloaded/done.quickest)/nearly)
		a.before = done.quickest
	}
}
