// Package quota follows the limits on requests whose balance the server states.
//
// A quota is a limit on requests whose balance the server states. We keep our
// own count: each request is charged as it leaves, and each reading corrects
// the count. Answers overtake each other, so only a reading whose request left
// after the last correction can raise it.
//
// Say a reading of 28 comes while 3 other requests are in flight. The count
// becomes 25. A reading of 29 that comes next is older news, and adds nothing.
//
// How the balance comes back is the quota's Renewal, and each has its file.
package quota

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// Renewal is how a quota comes back.
type Renewal int

// The renewals. The values are stored, so they never change.
const (
	Gradually Renewal = iota // a bucket, which refills at a steady Rate: bucket.go
	Sliding                  // a window that lets each request go one length later: sliding.go
	AtReset                  // a fixed window, which is whole again at its reset: window.go
)

// Standing is how far a quota is borne out.
type Standing int

// The standings.
const (
	Assumed Standing = iota // configured or announced, with no balance seen yet
	Stated                  // a balance has been read
	Live                    // the balance has moved, which a nonsense header's does not
)

const (
	// slowTrip is the round trip beyond which most requests in flight have already been counted.
	slowTrip limit.Seconds = 1
	// Others seem to spend up to leastOthers by the error of our count alone, and never leave us nothing.
	leastOthers, mostOthers = 0.15, 0.99
)

// Quota is our count of one limit on requests.
type Quota struct {
	Name     string
	Limit    float64
	Renewal  Renewal
	Standing Standing
	Balance  limit.Tokens
	Sent     stated.Spending

	// SetAt is when a reading last replaced the balance. Only a request sent
	// after that is sure to carry newer news.
	SetAt limit.Instant
	// Lowest is the least of the readings since, the last of them at LowestAt.
	// A fixed window's balance only falls, so there it includes that reading.
	Lowest   float64
	LowestAt limit.Instant

	// Remaining is the last reading, and Repeats how often it has come in a row.
	Remaining float64
	Repeats   int
	// Blind counts the requests since the last reading.
	Blind float64
	// Doubting says that the last reading was set aside as too surprising.
	Doubting bool

	// Bucket is used while the quota renews Gradually. Window has what its resets have shown.
	Bucket Bucket `json:",omitzero"`
	Window Window `json:",omitzero"`

	config  *limit.Config
	traffic *limit.Traffic
}

// hasReset says whether a reading may be a window's.
func hasReset(r limit.Reading) bool { return !r.Refills && (r.Precision > 0 || r.PolicyOnly) }

func (all *Quotas) newQuota(now limit.Instant, reading limit.Reading, spent float64) *Quota {
	size := max(reading.Limit, reading.Remaining+1)
	q := &Quota{Name: reading.Name, Limit: size, Balance: limit.NewTokens(now, 0, size, size-spent), SetAt: now, LowestAt: now, config: all.config, traffic: all.traffic}
	q.Sent.Add(now, spent)
	if hasReset(reading) {
		q.startWindow(now, reading)
	} else {
		q.startBucket(now, reading)
	}
	return q
}

// Supply implements limit.Model.
func (q *Quota) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	switch q.Renewal {
	case Gradually:
		return q.bucketSupply(now, demand).By(limit.ByQuota)
	case Sliding:
		return q.slidingSupply(now, demand).By(limit.ByQuota)
	default:
		return q.windowSupply(now, demand).By(limit.ByQuota)
	}
}

// Spend implements limit.Model.
func (q *Quota) Spend(now limit.Instant, count float64, _ limit.Demand) {
	q.Balance.Spend(now, count)
	q.Sent.Add(now, count)
	switch q.Renewal {
	case Gradually:
		q.Bucket.spend(now, count)
	case AtReset:
		q.noteProbes(now, count)
	case Sliding:
	}
}

// Refund implements limit.Model.
func (q *Quota) Refund(now limit.Instant, count float64, _ limit.Demand) {
	q.Balance.Add(now, count)
	q.Sent.TakeBack(count)
	q.Window.Probes = max(0, q.Window.Probes-count)
}

// left is the balance, counting a reset that has passed with nobody asking.
func (q *Quota) left(now limit.Instant) float64 {
	if q.Renewal == AtReset && now >= q.Window.end() {
		return q.Limit
	}
	return max(0, q.Balance.Level(now))
}

// Others is the part of the quota that others are seen to spend.
func (q *Quota) Others() float64 {
	share := q.Window.TakenBefore / q.Limit
	if q.Renewal != AtReset {
		share = 1 - q.Balance.Rate()/q.Bucket.Whole
	}
	if share < leastOthers {
		return 0
	}
	return min(share, mostOthers)
}

// Status is our count of the quota.
func (q *Quota) Status(now limit.Instant) limit.QuotaStatus {
	return limit.QuotaStatus{Name: q.Name, Limit: q.Limit, Remaining: q.left(now)}
}

// Outlook implements limit.Model.
func (q *Quota) Outlook(now limit.Instant, calls float64) limit.Outlook {
	level := q.left(now)
	if q.Renewal == AtReset {
		return stated.WindowOutlook(now, calls-level, q.Limit*(1-q.Others()), max(q.Window.Length, 1), q.Window.next(now))
	}
	return limit.Outlook{Rate: q.Balance.Rate(), Takes: limit.TimeFor(calls-level, q.Balance.Rate())}
}

// miss notes a response that was charged but did not mention this quota.
func (q *Quota) miss(now limit.Instant, ticket limit.Ticket) {
	q.Blind++
	q.Lowest--
	switch q.Renewal {
	case Gradually:
		q.probeRefill(now, ticket)
	case AtReset:
		q.assumeRenewed(ticket)
	case Sliding:
	}
}

// doubts sets aside one reading that would bring a long hold out of the blue.
// If it was true, the next reading says the same and is believed.
func (q *Quota) doubts(s *stated.Sighting) bool {
	sudden := q.Balance.Level(s.Now) > s.Traffic.InFlight+max(1, q.Limit/10)
	surprising := s.Reset > q.Window.Longest+stated.SurprisingWait || s.Reset > stated.SurprisingWait && sudden
	q.Doubting = !q.Doubting && q.Standing != Assumed && q.Renewal != Gradually && s.Exhausted() && surprising
	return q.Doubting
}

func (q *Quota) observe(s *stated.Sighting) {
	first := q.Standing == Assumed
	resized := s.Limit > 0 && s.Limit != q.Limit || s.Remaining >= q.Limit+1
	if resized {
		q.Limit = max(s.Limit, s.Remaining+1-min(1, s.Limit))
		q.Balance.Reshape(s.Now, q.Balance.Rate(), q.Limit)
		if q.Window.Longest > 0 && !first {
			// The refusals that a lowered limit brings say nothing of the window's kind.
			q.Window.RefusedAt = s.Now.Add(q.Window.Length)
		}
	}
	if q.Repeats++; first || s.Remaining != q.Remaining {
		if q.Repeats = 0; !first && !resized {
			q.Standing = Live
		}
	}
	current := true
	if hasReset(s.Reading) {
		current = q.observeReset(s)
	}
	if q.Renewal == Gradually {
		if (resized || first) && !hasReset(s.Reading) {
			q.startBucket(s.Now, s.Reading)
		}
		q.estimateRefill(s)
	}
	counted := q.Balance.Level(s.Now)
	switch {
	case !current:
	case q.Renewal == Sliding, s.Now.Sub(s.Ticket.At) > slowTrip+q.config.Slack && !first:
		q.carry(s)
	default:
		q.settle(s, first)
	}
	if q.Renewal == AtReset && !first && !resized {
		q.Window.Taken += counted - q.Balance.Level(s.Now)
	}
	q.Standing, q.Remaining, q.Blind = max(q.Standing, Stated), s.Remaining, 0
}

// settle takes a reading that came quickly, and so may have counted none of the requests in flight.
func (q *Quota) settle(s *stated.Sighting, first bool) {
	told := s.Remaining - (s.Traffic.Unread - s.Ticket.Unread)
	if q.Renewal == Gradually {
		// The bucket went on refilling while the answer travelled, and will
		// while the next request does.
		told += min(s.Traffic.FastestTrip, s.Now.Sub(s.Ticket.At)).At(q.Bucket.Proven)
	}
	uncounted := s.Traffic.InFlight
	if s.Traffic.FastestTrip == 0 || s.Traffic.FastestTrip > slowTrip || uncounted > q.Limit-s.Remaining && s.Refused {
		uncounted = min(uncounted, q.Sent.Since(s.Counted.Earliest))
	}
	level := told - uncounted
	if s.Ticket.At >= q.SetAt || first {
		if q.LowestAt > max(s.Ticket.At, q.SetAt) {
			told = min(told, q.Lowest)
		}
		level, q.SetAt, q.Lowest = told-uncounted, s.Now, told
	} else {
		if q.LowestAt <= q.SetAt && q.Renewal != AtReset {
			q.Lowest = told
		}
		q.Lowest, q.LowestAt = min(q.Lowest, told), s.Now
		// The reading accounts for its own request, which was already charged.
		count := q.Balance.Level(s.Now)
		if level = min(level, count+1); q.Renewal == AtReset {
			level = min(level, max(count, q.Lowest-uncounted))
		}
	}
	if s.Traffic.InFlight == 0 {
		level = max(level, 0)
	}
	q.Balance.Set(s.Now, level)
}

// carry takes a reading by the rule of spending.go.
func (q *Quota) carry(s *stated.Sighting) {
	least, most := q.Sent.Carry(s.Now, s.Counted, s.Remaining, 1, q.Balance.Rate())
	most = max(most, s.Remaining-s.Traffic.InFlight)
	if s.Refused {
		most = min(most, s.Remaining)
	}
	switch {
	case s.Ticket.At < q.SetAt:
		least = min(least, q.Balance.Level(s.Now))
	case q.Renewal == Gradually && !math.IsInf(least, -1):
		// What a bucket's count is short by is not lost, so it takes the safer end.
		most = min(least, most)
	}
	if q.Renewal != AtReset || max(q.SetAt, q.LowestAt) < q.Window.OpenedAt {
		q.Lowest = s.Remaining
	}
	q.SetAt, q.Lowest, q.LowestAt = max(q.SetAt, s.Ticket.At), min(q.Lowest, s.Remaining), s.Now
	if q.Renewal == AtReset {
		// A fixed window's lowest reading has counted every request that is answered.
		least = q.Lowest - s.Traffic.InFlight
	}
	q.Balance.Set(s.Now, limit.Clamp(q.Balance.Level(s.Now), min(least, most), most))
}
