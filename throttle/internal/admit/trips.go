package admit

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// An answer is expected within 1.25 times the mean round trip, plus four times
// the mean deviation: TCP's rule for its timeout (RFC 6298), with room for a
// server whose answers have all taken the same time so far. Where trips of 100 ms
// vary by half, that is about 200 ms.

const (
	meanMargin, spreadMargin = 1.25, 4
	// A trip has one part in meanMemory of the mean, and in spreadMemory of the spread, as in TCP.
	meanMemory, spreadMemory = 8, 4
	// outlier is the most that one trip counts for, as a multiple of the time that was expected.
	outlier = 2
	// tripsStale is how long the trips of a kind of request are believed after the last.
	tripsStale limit.Seconds = 30
	// maxKinds bounds the kinds whose trips are kept. A full table is emptied.
	maxKinds = 4096
)

// trips is how long some requests have lately taken. Its zero value knows of none.
type trips struct {
	count        int
	mean, spread limit.Seconds
	latest       limit.Instant
}

func (t *trips) add(now limit.Instant, trip limit.Seconds) {
	if t.count++; t.count > meanMemory && t.mean > 0 {
		trip = min(trip, outlier*t.answerTime())
	}
	if t.count > 1 {
		t.spread += (limit.Seconds(math.Abs(float64(trip-t.mean))) - t.spread) / spreadMemory
	}
	t.mean += (trip - t.mean) / limit.Seconds(min(t.count, meanMemory))
	t.latest = now
}

func (t *trips) answerTime() limit.Seconds { return meanMargin*t.mean + spreadMargin*t.spread }

func (t *trips) fresh(now limit.Instant) bool {
	return t != nil && now < t.latest.Add(tripsStale+t.answerTime())
}

// timeTrip notes how long an attempt took. A server's routes can differ a
// hundredfold, so each kind of request is timed apart, and each scope as a whole.
func (g *Gate) timeTrip(now limit.Instant, a *Attempt, outcome *limit.Outcome) {
	kind, trip := g.kinds[a.Kind], outcome.RoundTrip
	if outcome.Result == limit.Unsent {
		return
	}
	if outcome.Result == limit.Lost {
		// Its answer would have taken longer still. Without this, calls that
		// all leave too late would never show that the server has slowed.
		if kind.fresh(now) && trip > kind.mean {
			kind.add(now, trip)
		}
		return
	}
	for i := range a.stakes {
		a.stakes[i].scope.trips.add(now, trip)
	}
	// A server says no sooner than it does the work.
	if outcome.Result == limit.Refused || outcome.Failed {
		return
	}
	if !kind.fresh(now) {
		if len(g.kinds) >= maxKinds {
			clear(g.kinds)
		}
		kind = new(trips)
		g.kinds[a.Kind] = kind
	}
	kind.add(now, trip)
}

// answerTime is how long before its deadline an attempt must leave.
func (g *Gate) answerTime(now limit.Instant, a *Attempt) limit.Seconds {
	if kind := g.kinds[a.Kind]; kind.fresh(now) {
		return kind.answerTime()
	}
	switch s := a.principal(); {
	case s.trips.count > 0:
		// Those may be of slower routes, and the caller knows this one.
		return min(s.trips.answerTime(), a.deadline.Sub(a.arrivedAt)/2)
	case s.inFlight > 0:
		return meanMargin * now.Sub(s.busySince)
	}
	return 0
}
