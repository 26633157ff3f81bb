// Package quota follows the limits on requests whose balance the server states.
//
// We keep our own count: each request is charged as it leaves, and each reading
// corrects the count. Say a reading of 28 comes while 3 other requests are in
// flight. The count becomes 25. A 29 that comes next is older news, and adds nothing.
//
// The balance comes back steadily, as in a bucket, or after a time, as in a window.
// A quota that fails to prevent refusals again and again is contested: others are
// spending it, or it is not the whole truth. Its refusals then go to the learner.
package quota

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

const (
	// A quota is contested after contestedAfter round trips with refusals, unless
	// the share refused has fallen back to toleratedShare in between. Only mostExcess refusals are held against it.
	contestedAfter, toleratedShare, mostExcess = 4, 0.04, 50
	// After evenAfter of those a window is paced like a bucket, which is safe on every kind.
	evenAfter = 2
	// A request can overtake one that left overtakingShare of a round trip before it, up to longestOvertaking.
	overtakingShare, longestOvertaking = 0.6, limit.Seconds(1)
	// Others seem to spend up to leastOthers by the error of our count alone, and never leave us nothing.
	leastOthers, mostOthers = 0.15, 0.99
)

// Quota is our count of one limit on requests.
type Quota struct {
	Name  string
	Limit float64
	stated.Trust
	Balance limit.Tokens
	Sent    stated.Spending
	// NewsAt is when the latest request left whose reading was used. Earlier ones can only lower the count.
	NewsAt limit.Instant
	// Lowest is the least reading since one that nothing could have overtaken.
	Lowest float64
	// Blind counts the requests since the last reading.
	Blind float64 `json:",omitzero"`

	// Excess is the refusals beyond the share that is tolerated. They came in
	// Setbacks round trips, of which the last ended at RefusedAt.
	Excess    float64       `json:",omitzero"`
	Setbacks  int           `json:",omitzero"`
	RefusedAt limit.Instant `json:",omitzero"`

	// One of these is set.
	Bucket *Bucket `json:",omitzero"`
	Window *Window `json:",omitzero"`

	config  *limit.Config
	traffic *limit.Traffic
}

// isWindow says whether a reading may be a window's.
func isWindow(r limit.Reading) bool { return !r.Refills && (r.Precision > 0 || r.PolicyOnly) }

func (all *Quotas) newQuota(now limit.Instant, reading limit.Reading, spent float64) *Quota {
	size := max(reading.Limit, reading.Remaining+1)
	q := &Quota{Name: reading.Name, Limit: size, Balance: limit.NewTokens(now, 0, size, size-spent), Lowest: size, RefusedAt: now, config: all.config, traffic: all.traffic}
	q.Sent.Add(now, spent)
	if isWindow(reading) {
		q.Window = &Window{Length: reading.Window, Longest: reading.Window, ResetAt: now.Add(reading.Window), OpenedAt: now, Probes: spent}
	} else {
		q.startBucket(now, reading)
	}
	return q
}

func (q *Quota) contested() bool { return q.Setbacks >= contestedAfter }

// tolerated is the share of refusals that is not held against the quota. A short window
// that refuses once in each length is no fixed one, so it is allowed one in two lengths.
func (q *Quota) tolerated() float64 {
	if q.Window != nil && q.Window.Length <= shortWindow {
		return min(toleratedShare, 1/(2*q.Limit))
	}
	return toleratedShare
}

func (q *Quota) counted(now limit.Instant, demand limit.Demand) limit.Supply {
	if q.Window != nil {
		return q.windowSupply(now, demand)
	}
	return q.bucketSupply(now, demand)
}

// Supply implements limit.Model.
func (q *Quota) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	available := q.Admit(q.counted(now, demand))
	if q.Bucket != nil && q.Standing == stated.Assumed {
		return available.And(q.Bucket.Trickle.Above(now, 0).By(limit.ByQuota))
	}
	return available
}

// Spend implements limit.Model.
func (q *Quota) Spend(now limit.Instant, count float64, demand limit.Demand) {
	if q.Standing != stated.Live && q.Tries(q.counted(now, demand)) {
		q.TriedAt = now
	}
	q.Balance.Spend(now, count)
	q.Sent.Add(now, count)
	if b := q.Bucket; b != nil {
		b.Trickle.Spend(now, limit.Clamp(b.Trickle.Level(now), 0, count))
	} else {
		q.Window.spend(now, count)
	}
}

// Refund implements limit.Model.
func (q *Quota) Refund(now limit.Instant, count float64, _ limit.Demand) {
	q.Balance.Add(now, count)
	q.Sent.TakeBack(count)
	if w := q.Window; w != nil {
		w.Probes = max(0, w.Probes-count)
	}
}

// Outlook implements limit.Model.
func (q *Quota) Outlook(now limit.Instant, calls float64) limit.Outlook {
	switch {
	case q.Disproved:
		return limit.Clear
	case q.Window != nil:
		return q.windowOutlook(now, calls)
	}
	return limit.Outlook{Rate: q.Balance.Rate(), Takes: limit.TimeFor(calls-q.left(now), q.Balance.Rate())}
}

// left is the balance, counting a reset that has passed with nobody asking.
func (q *Quota) left(now limit.Instant) float64 {
	if q.Window != nil && now >= q.Window.ResetAt {
		return q.Limit
	}
	return max(0, q.Balance.Level(now))
}

// Status is our count of the quota.
func (q *Quota) Status(now limit.Instant) limit.QuotaStatus {
	return limit.QuotaStatus{Name: q.Name, Limit: q.Limit, Remaining: q.left(now)}
}

// Others is the part of the quota that others are seen to spend.
func (q *Quota) Others() (share float64) {
	if q.Bucket != nil {
		share = 1 - q.Balance.Rate()/q.Bucket.Whole
	} else if q.Window.RenewedAt != 0 {
		// What was gone from the first window may have been spent by our own last run.
		share = q.Window.Others / q.Limit
	}
	if share < leastOthers {
		return 0
	}
	return min(share, mostOthers)
}

// observe takes a reading that is believed.
func (q *Quota) observe(s *stated.Sighting) {
	first := q.Standing == stated.Assumed
	resized := s.Limit > 0 && s.Limit != q.Limit || s.Remaining >= q.Limit+1
	if resized {
		q.Limit, q.Remaining = max(s.Limit, s.Remaining+1-min(1, s.Limit)), s.Remaining
		q.Balance.Reshape(s.Now, q.Balance.Rate(), q.Limit)
	}
	setback := s.Refused && s.Exhausted() && s.Ticket.At > q.RefusedAt
	switch {
	case setback:
		q.Excess, q.Setbacks, q.RefusedAt = q.Excess+1, q.Setbacks+1, s.Now
	case s.Refused && s.Exhausted() && q.Setbacks > 0:
		q.Excess = min(q.Excess+1, mostExcess)
	case q.Excess > q.tolerated():
		q.Excess -= q.tolerated()
	default:
		q.Excess, q.Setbacks = 0, 0
	}
	if q.Lowest = min(q.Lowest, s.Remaining); s.Alone() || first {
		q.Lowest = s.Remaining - s.Overlapping()
	}
	if q.Window != nil && q.Setbacks >= evenAfter {
		q.becomeBucket(s.Now, limit.RateOf(q.Limit, max(q.Window.Length, 1)), false)
		q.Bucket.Fades, q.Excess, q.Setbacks = true, 0, 0
	} else if q.Window != nil {
		q.observeWindow(s, setback)
	}
	if q.Bucket != nil {
		q.observeBucket(s, setback, first || resized)
	}
	q.Hear(s, resized)
	q.NewsAt, q.Blind = max(q.NewsAt, s.Ticket.At), 0
}

// bounds are the least and the most that a reading shows to be left now.
func (q *Quota) bounds(s *stated.Sighting, refill float64) (least, most float64) {
	over := s.Counted
	over.Earliest = min(over.Earliest, s.Ticket.At.Add(-min(max(s.RoundTrip, s.Traffic.Trip)*overtakingShare, longestOvertaking)))
	least, most = q.Sent.Carry(s.Now, over, s.Remaining, 1, refill)
	// What refilled before its request left is in the reading already.
	least -= s.Ticket.At.Sub(over.Earliest).At(refill)
	if most = max(most, s.Remaining-s.Traffic.InFlight); s.Refused {
		most = min(most, s.Remaining)
	} else {
		// The reading has counted its own request.
		least++
	}
	if s.Ticket.At < q.NewsAt {
		least = min(least, q.Balance.Level(s.Now))
	}
	// The lowest reading has counted every request that is answered.
	if least = max(least, q.Lowest-s.Traffic.InFlight); q.Standing == stated.Assumed {
		most = least
	}
	return least, most
}
