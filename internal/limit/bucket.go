package limit

import "cmp"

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
	guessedFillTime Seconds = 60
	// slowestGuess keeps the next reading of a small bucket from being far off.
	slowestGuess float64 = 0.5
	// slowestFillTime and fastestRefill bound an estimate.
	slowestFillTime Seconds = 3600
	fastestRefill   float64 = 1e9

	// The reserve is a few requests and a moment's refill, up to a share of the bucket.
	reserveCalls, reserveTime, reserveShare = 6, Seconds(0.2), 0.1
	// A guess keeps enough for guessReadings in reserve, up to guessShare of the
	// bucket, and lets guessReadingRate of them a second draw on it.
	guessReadings, guessShare, guessReadingRate = 3, 0.5, 2
	// trickleShare of the rate may go into the reserve, and an urgent call take urgentShare of it.
	trickleShare, urgentShare = 0.5, 0.5
	// gapMemory is what is kept of Gap at each reading.
	gapMemory = 0.8

	// stuckReadings that repeat with no refusal mean that the header is not
	// moving. Each one more raises the rate by stuckGrowth.
	stuckReadings, stuckGrowth = 8, 1.1
	// Without readings only a refusal can show a higher rate. We look for one
	// once a job is seen to outlast assumedPatience at an assumed rate, or after
	// blindPatience requests at a measured one.
	assumedPatience Seconds = 120
	blindPatience   float64 = 1200
	// A guess gains guessGrowth of itself each second, and a measured rate at most blindGrowth a request.
	guessGrowth, blindGrowth = 0.25, 0.02
	// fullWithin requests of its size, a bucket may have been full.
	fullWithin = 2
)

// Bucket is what is known of a quota's refill.
type Bucket struct {
	Marks Marks
	// Proven is a rate that the readings have shown the refill to reach.
	Proven float64
	// Slowest keeps an estimate from starving itself of readings.
	Slowest float64
	// Guessed says that nothing has confirmed the rate yet.
	Guessed bool
	// Gap is about the most requests that lately came between two readings.
	Gap float64
	// Trickle lets requests into the reserve, so that a neighbour who holds the
	// balance low cannot shut us out.
	Trickle              Tokens
	RefusedAt, LoweredAt Instant
}

func (q *Quota) startBucket(now Instant, reading Reading) {
	stated := reading.Rate
	if stated == 0 && reading.Window > 0 {
		stated = rateOf(q.Limit, reading.Window)
	}
	perSecond := cmp.Or(stated, max(rateOf(q.Limit, guessedFillTime), slowestGuess))
	q.Renewal = Gradually
	q.Bucket = Bucket{Slowest: min(perSecond, rateOf(q.Limit, slowestFillTime)), Guessed: stated == 0, Trickle: NewTokens(now, 0, 1, 0), RefusedAt: now}
	q.setRefill(now, perSecond)
}

// becomeBucket takes a rate that a window's resets suggest. A quarter of it is surely too little.
func (q *Quota) becomeBucket(now Instant, perSecond float64) {
	q.Renewal, q.Window.Phase, q.Window.Setbacks = Gradually, Spendable, 0
	q.Bucket = Bucket{Slowest: perSecond / 4, Trickle: NewTokens(now, 0, 1, 0), RefusedAt: now}
	q.setRefill(now, perSecond)
}

func (q *Quota) setRefill(now Instant, perSecond float64) {
	perSecond = clamp(perSecond, q.Bucket.Slowest, fastestRefill)
	q.Balance.reshape(now, perSecond, q.Limit)
	trickle := trickleShare * perSecond
	if q.Bucket.Guessed {
		trickle = max(trickle, guessReadingRate*(1+q.Bucket.Gap))
	}
	q.Bucket.Trickle.reshape(now, trickle, 1)
}

func (q *Quota) reserve() float64 {
	if q.Window.Longest > 0 {
		// It may be a window that fades.
		return q.slideReserve()
	}
	reserve := min(reserveShare*q.Limit, reserveCalls+reserveTime.at(q.Balance.rate()))
	if q.Bucket.Guessed {
		reserve = min(guessShare*q.Limit, reserve+guessReadings*q.Bucket.Gap)
	}
	return min(reserve, q.Limit-1)
}

func (q *Quota) bucketSupply(now Instant, demand Demand) supply {
	reserve := q.reserve()
	available := q.Balance.above(now, reserve)
	if available.room >= 1 {
		return available
	}
	switch {
	case demand.Backlog == 1:
		// Calls that come one by one are still a crowd if many are in flight.
		reserve = min(reserve, q.set.Traffic.InFlight)
	case demand.Priority == Urgent && demand.Urgent > 0:
		reserve *= 1 - urgentShare
	}
	available = q.Balance.above(now, reserve)
	available.room = min(available.room, 1)
	return available.or(q.Balance.above(now, 0).and(q.Bucket.Trickle.above(now, 0)))
}

func (b *Bucket) spend(now Instant, count float64) {
	b.Trickle.spend(now, clamp(b.Trickle.level(now), 0, count))
}

// probeRefill follows a request that was admitted and brought no reading.
func (q *Quota) probeRefill(now Instant, ticket Ticket) {
	b, traffic := &q.Bucket, q.set.Traffic
	// A reading may already have counted the requests that were in flight.
	if q.Balance.level(now) < -traffic.InFlight {
		q.Balance.set(now, -traffic.InFlight)
	}
	if q.Standing == Assumed && q.Blind+float64(ticket.Demand.Backlog) > q.Limit+assumedPatience.at(q.Balance.rate()) {
		b.Guessed = true
	}
	rise := min(blindGrowth, 1/q.Limit)
	if b.Guessed {
		rise = guessGrowth / max(1, q.Balance.rate())
	}
	if (b.Guessed || q.Blind > blindPatience) && q.Balance.level(now) < q.reserve()+fullWithin {
		q.setRefill(now, q.Balance.rate()*(1+rise))
		// The balance is at most full, which bounds the rate once a refusal comes.
		b.Marks.add(Mark{
			Early: now, Late: now, Doubtful: traffic.Doubtful, Spilled: true,
			Low: traffic.Settled, High: q.Limit + traffic.Settled + traffic.InFlight,
		})
	}
}

// mark places a reading among the requests that we have sent.
func (s sighting) mark() Mark {
	own := 1.0
	if s.refused {
		own = 0
	}
	return Mark{
		Early: s.ticket.At, Late: s.now, Doubtful: s.traffic.Doubtful,
		Low:  s.Remaining + s.ticket.Settled + own,
		High: s.Remaining + 1 + s.traffic.Settled + s.traffic.InFlight,
	}
}

// estimateRefill lowers the rate by halves at most: a neighbour's one burst looks
// like no refill at all, and a rate of nothing would bring no reading to correct it.
func (q *Quota) estimateRefill(s sighting) {
	b, estimate, latest := &q.Bucket, q.Balance.rate(), s.mark()
	if s.Remaining+q.Blind+s.traffic.InFlight+fullWithin >= q.Limit {
		b.Marks.spill()
	}
	low, high := b.Marks.bounds(latest)
	if stated := s.refillRate(); stated > 0 && b.Guessed {
		b.Guessed, estimate = false, stated
	}
	switch {
	case s.refused && s.Exhausted() && s.ticket.At > b.RefusedAt:
		b.RefusedAt = s.now
		estimate = max(min(max(low, estimate/2), high), estimate/4)
	case !s.refused && q.Repeats >= stuckReadings && s.Remaining < q.reserve():
		estimate *= stuckGrowth
	case estimate < low:
		estimate = low
	case estimate > high && s.ticket.At > b.LoweredAt:
		b.LoweredAt = s.now
		estimate = max((low+high)/2, estimate/2)
	}
	b.Guessed = b.Guessed && high > 2*estimate && (!s.refused || low <= 0)
	if !s.refused {
		b.Gap = max(q.Blind, gapMemory*b.Gap)
	}
	b.Proven = min(low, estimate)
	b.Marks.add(latest)
	q.setRefill(s.now, estimate)
}
