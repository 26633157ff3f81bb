package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// If a refusal came with about the most open that were ever accepted, and that many would
// carry the traffic, hold fewer open and leave the rate alone. A closure withdraws the cap.
// Hold fewer too if even the quickest of several answers takes twice what the slowest
// once did, since the server is queueing them. If that makes them no quicker, it was not.

const (
	nearPeak, crowdCut = 0.9, 0.95 // of a count of open requests, which includes those on their way

	longQueue limit.Seconds = 1 // the least delay that is taken for a queue; shorter ones harm nobody
)

// answers is the round trips of the present batch.
type answers struct {
	count, newest     float64
	quickest, slowest limit.Seconds
	before            limit.Seconds // the quickest of the last batch, if that set the cap
}

func (l *Learner) mostOpen() float64 {
	if l.Cap.Level == 0 {
		return 0
	}
	return max(1, math.Round(l.Cap.value()))
}

// holdsRequests says whether answers take long enough for the server to be keeping requests open at all.
func (l *Learner) holdsRequests() bool { return l.traffic.Trip > 2*l.Feedback }

func (l *Learner) crowded(open float64) bool {
	return open >= max(1, nearPeak*l.Notes.peak) && l.holdsRequests() && limit.RateOf(open, l.traffic.Trip) >= nearly*l.sending()
}

func (l *Learner) limitOpen(now limit.Instant, open float64) {
	if l.Cap.Level > 0 {
		open = min(open, l.mostOpen()-1)
	}
	open = max(1, open)
	cycle := l.cycleFor(max(l.Cap.Progress, open+few), limit.RateOf(open, max(l.traffic.Trip, l.Feedback, tick)))
	l.Cap, l.CutAt, l.Notes = Trial{Level: open, Cycle: max(cycle, linger*open)}, now, Notes{peak: l.Notes.peak}
}

// watchQueue leaves out an answer that was overtaken, which was slow by its own work.
func (l *Learner) watchQueue(now limit.Instant, ticket limit.Ticket, trip limit.Seconds) {
	a := &l.Notes.answers
	if l.Notes.peak = max(l.Notes.peak, ticket.Open); ticket.Number < a.newest {
		return
	}
	if a.count == 0 || trip < a.quickest {
		a.quickest = trip
	}
	if a.count, a.newest, a.slowest = a.count+1, ticket.Number, max(a.slowest, trip, tick); a.count < batch {
		return
	}
	done := *a
	switch *a = (answers{newest: a.newest}); {
	case l.Unloaded == 0 || done.slowest < l.Unloaded:
		l.Unloaded = done.slowest
	case done.quickest < l.Unloaded+max(l.Unloaded, longQueue):
	case done.before > 0 && done.quickest > nearly*done.before:
		l.Unloaded, l.Cap = done.slowest, Trial{}
	default:
		l.limitOpen(now, (ticket.Open+1)*float64(l.Unloaded/done.quickest)/nearly)
		a.before = done.quickest
	}
}
