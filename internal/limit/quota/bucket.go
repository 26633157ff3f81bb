package quota

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// A bucket refills at a steady rate, which few servers state. We guess it, and
// then move the guess only as far as the readings demand (refill.go). A backlog
// stops at a reserve, which costs nothing in sustained speed, and leaves room
// for requests that overtake each other and for others on the same key. A lone
// call, or an urgent one, may draw on the reserve.
//
// Say the bucket holds 60 and refills 5 a second. The reserve is 6. A batch
// sends 54 at once and then one every 200 ms. A service on the same key sees a
// balance near 6, and its one call a second never waits.

const (
	// guessedFillTime sets the first guess at a refill rate. Most buckets fill faster.
	guessedFillTime limit.Seconds = 60
	// slowestGuess keeps the next reading of a small bucket from being far off.
	slowestGuess float64 = 0.5
	// slowestFillTime and fastestRefill bound an estimate.
	slowestFillTime limit.Seconds = 3600
	fastestRefill   float64       = 1e9

	// The reserve is a few requests and a moment's refill, up to a share of the bucket.
	reserveCalls, reserveTime, reserveShare = 6, limit.Seconds(0.2), 0.1
	// A guess keeps enough for guessReadings in reserve, up to guessShare of the
	// bucket, and lets guessReadingRate of them a second draw on it.
	guessReadings, guessShare, guessReadingRate = 3, 0.5, 2
	// trickleShare of the rate may go into the reserve, and an urgent call take urgentShare of it.
	trickleShare, urgentShare = 0.5, 0.5
	// spareShare of a bucket is the most that is left to more urgent calls.
	spareShare = 0.25
	// gapMemory is what is kept of Gap at each reading.
	gapMemory = 0.8

	// stuckReadings that repeat with no refusal mean that the header is not
	// moving. Each one more raises the rate by stuckGrowth.
	stuckReadings, stuckGrowth = 8, 1.1
	// Without readings only a refusal can show a higher rate. We look for one
	// once a job is seen to outlast assumedPatience at an assumed rate, or after
	// blindPatience requests at a measured one.
	assumedPatience limit.Seconds = 120
	blindPatience   float64       = 1200
	// A guess gains guessGrowth of itself each second, and a measured rate at most blindGrowth a request.
	guessGrowth, blindGrowth = 0.25, 0.02
	// fullWithin requests of its size, a bucket may have been full.
	fullWithin = 2
)

// Bucket is what is known of a quota's refill.
type Bucket struct {
	Marks Marks `json:",omitempty"`
	// Proven is a rate that the readings have shown the refill to reach.
	Proven float64
	// Whole is the refill with nobody else on the key: as stated, or the fastest proven.
	Whole float64
	// Slowest keeps an estimate from starving itself of readings.
	Slowest float64
	// Guessed says that nothing has confirmed the rate yet.
	Guessed bool
	// Gap is about the most requests that lately came between two readings.
	Gap float64
	// Trickle lets requests into the reserve, so that a neighbour who holds the
	// balance low cannot shut us out.
	Trickle              limit.Tokens
	RefusedAt, LoweredAt limit.Instant
}

func (q *Quota) startBucket(now limit.Instant, reading limit.Reading) {
	told := reading.Rate
	if told == 0 && reading.Window > 0 {
		told = limit.RateOf(q.Limit, reading.Window)
	}
	perSecond := cmp.Or(told, max(limit.RateOf(q.Limit, guessedFillTime), slowestGuess))
	q.Renewal = Gradually
	q.Bucket = Bucket{Whole: told, Slowest: min(perSecond, limit.RateOf(q.Limit, slowestFillTime)), Guessed: told == 0, Trickle: limit.NewTokens(now, 0, 1, 0), RefusedAt: now}
	q.setRefill(now, perSecond)
}

// becomeBucket takes a rate that a window's resets suggest. A quarter of it is surely too little.
func (q *Quota) becomeBucket(now limit.Instant, perSecond float64) {
	q.Renewal, q.Window.Phase, q.Window.Setbacks = Gradually, Spendable, 0
	q.Bucket = Bucket{Slowest: perSecond / 4, Trickle: limit.NewTokens(now, 0, 1, 0), RefusedAt: now}
	q.setRefill(now, perSecond)
}

func (q *Quota) setRefill(now limit.Instant, perSecond float64) {
	perSecond = limit.Clamp(perSecond, q.Bucket.Slowest, fastestRefill)
	q.Balance.Reshape(now, perSecond, q.Limit)
	trickle := trickleShare * perSecond
	if q.Bucket.Guessed {
		trickle = max(trickle, guessReadingRate*(1+q.Bucket.Gap))
	}
	q.Bucket.Trickle.Reshape(now, trickle, 1)
}

func (q *Quota) reserve() float64 {
	if q.Window.Longest > 0 {
		// It may be a window that fades.
		return q.slideReserve()
	}
	reserve := min(reserveShare*q.Limit, reserveCalls+reserveTime.At(q.Balance.Rate()))
	if q.Bucket.Guessed {
		reserve = min(guessShare*q.Limit, reserve+guessReadings*q.Bucket.Gap)
	}
	return min(reserve, q.Limit-1)
}

// spare is what is left untaken for other members' more urgent calls.
func (q *Quota) spare(demand limit.Demand) float64 {
	return min(demand.Spare(), spareShare*(q.Limit-1))
}

func (q *Quota) bucketSupply(now limit.Instant, demand limit.Demand) limit.Supply {
	reserve, spare := q.reserve(), q.spare(demand)
	available := q.Balance.Above(now, reserve+spare)
	if available.Room >= 1 {
		return available
	}
	switch {
	case demand.Backlog == 1:
		// Calls that come one by one are still a crowd if many are in flight.
		reserve = min(reserve, q.traffic.InFlight)
	case demand.Priority == limit.Urgent && demand.Urgent > 0:
		reserve *= 1 - urgentShare
	}
	available = q.Balance.Above(now, reserve+spare)
	available.Room = min(available.Room, 1)
	return available.Or(q.Balance.Above(now, spare).And(q.Bucket.Trickle.Above(now, 0)))
}

func (b *Bucket) spend(now limit.Instant, count float64) {
	b.Trickle.Spend(now, limit.Clamp(b.Trickle.Level(now), 0, count))
}

// probeRefill follows a request that was admitted and brought no reading.
func (q *Quota) probeRefill(now limit.Instant, ticket limit.Ticket) {
	b, traffic := &q.Bucket, q.traffic
	// A reading may already have counted the requests that were in flight.
	if q.Balance.Level(now) < -traffic.InFlight {
		q.Balance.Set(now, -traffic.InFlight)
	}
	if q.Standing == Assumed && q.Blind+float64(ticket.Demand.Backlog) > q.Limit+assumedPatience.At(q.Balance.Rate()) {
		b.Guessed = true
	}
	rise := min(blindGrowth, 1/q.Limit)
	if b.Guessed {
		rise = guessGrowth / max(1, q.Balance.Rate())
	}
	if (b.Guessed || q.Blind > blindPatience) && q.Balance.Level(now) < q.reserve()+fullWithin {
		q.setRefill(now, q.Balance.Rate()*(1+rise))
		// The balance is at most full, which bounds the rate once a refusal comes.
		b.Marks.add(Mark{
			Early: now, Late: now, Doubtful: traffic.Doubtful, Spilled: true,
			Low: traffic.Settled, High: q.Limit + traffic.Settled + traffic.InFlight,
		})
	}
}

// markOf places a reading among the requests that we have sent.
func markOf(s *stated.Sighting) Mark {
	own := 1.0
	if s.Refused {
		own = 0
	}
	return Mark{
		Early: s.Ticket.At, Late: s.Now, Doubtful: s.Traffic.Doubtful,
		Low:  s.Remaining + s.Ticket.Settled + own,
		High: s.Remaining + 1 + s.Traffic.Settled + s.Traffic.InFlight,
	}
}

// estimateRefill lowers the rate by halves at most: a neighbour's one burst looks
// like no refill at all, and a rate of nothing would bring no reading to correct it.
func (q *Quota) estimateRefill(s *stated.Sighting) {
	b, estimate, latest := &q.Bucket, q.Balance.Rate(), markOf(s)
	if s.Remaining+q.Blind+s.Traffic.InFlight+fullWithin >= q.Limit {
		b.Marks.spill()
	}
	low, high := b.Marks.bounds(latest)
	if told := s.RefillRate(); told > 0 && b.Guessed {
		b.Guessed, estimate = false, told
	}
	switch {
	case s.Refused && s.Exhausted() && s.Ticket.At > b.RefusedAt:
		b.RefusedAt = s.Now
		estimate = max(min(max(low, estimate/2), high), estimate/4)
	case !s.Refused && q.Repeats >= stuckReadings && s.Remaining < q.reserve():
		estimate *= stuckGrowth
	case estimate < low:
		estimate = low
	case estimate > high && s.Ticket.At > b.LoweredAt:
		b.LoweredAt = s.Now
		estimate = max((low+high)/2, estimate/2)
	}
	b.Guessed = b.Guessed && high > 2*estimate && (!s.Refused || low <= 0)
	if !s.Refused {
		b.Gap = max(q.Blind, gapMemory*b.Gap)
	}
	b.Proven = min(low, estimate)
	b.Whole = max(b.Whole, b.Proven)
	b.Marks.add(latest)
	q.setRefill(s.Now, estimate)
}
