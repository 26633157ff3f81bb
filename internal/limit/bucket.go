package limit

const (
	// guessedFillTime sets the first guess at a refill rate. Most buckets fill faster.
	guessedFillTime = 60.0
	// slowestGuess keeps the next reading of a small bucket from being far off.
	slowestGuess    = 0.5
	slowestFillTime = 3600.0
	// stuckReadings that repeat with no refusal mean that the header is not moving.
	stuckReadings = 8
	// Without readings only a refusal can show a higher rate. blindPatience
	// requests pass before we look for one, unless the rate is only a guess.
	blindPatience = 1200
	// guessGrowth is how much of itself an unconfirmed rate gains each second.
	guessGrowth = 0.25
)

// Bucket is the part of a quota that refills gradually, at a rate to be found.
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
	// Trickle lets requests into the reserve at half the rate, so that a
	// neighbour who holds the balance low cannot shut us out.
	Trickle              Tokens
	RefusedAt, LoweredAt Instant
}

func (q *Quota) startBucket(now Instant, reading Reading) {
	perSecond := max(q.Limit/guessedFillTime, slowestGuess)
	if reading.Window > 0 {
		perSecond = rateOf(q.Limit, reading.Window)
	}
	q.refillAt(now, perSecond, min(perSecond, q.Limit/slowestFillTime))
	if q.Bucket.Guessed = reading.Window == 0; q.Bucket.Guessed {
		q.setRefill(now, perSecond)
	}
}

func (q *Quota) refillAt(now Instant, perSecond, slowest float64) {
	q.Bucket = &Bucket{Slowest: slowest, Trickle: NewTokens(now, 0, 1, 0), RefusedAt: now}
	q.setRefill(now, perSecond)
}

func (q *Quota) setRefill(now Instant, perSecond float64) {
	perSecond = clamp(perSecond, q.Bucket.Slowest, 1e9)
	q.Balance.reshape(now, perSecond, q.Limit)
	trickle := perSecond / 2
	if q.Bucket.Guessed {
		// The reserve pays for the readings that replace a guess.
		trickle = max(trickle, 2*(1+q.Bucket.Gap))
	}
	q.Bucket.Trickle.reshape(now, trickle, 1)
}

// reserve absorbs reordering and leaves room for others on the key. It costs a
// true bucket nothing in sustained speed, but a sliding window loses it anew
// in every window.
func (q *Quota) reserve() float64 {
	if q.Window != nil {
		return min(q.Limit/10, q.Window.Setbacks+min(q.Limit/50, 1+q.Limit/100))
	}
	reserve := min(q.Limit/10, 6+q.Balance.rate()/5)
	if q.Bucket.Guessed {
		// Enough for three readings, where most responses carry none.
		reserve = min(q.Limit/2, reserve+3*q.Bucket.Gap)
	}
	return min(reserve, q.Limit-1)
}

func (q *Quota) bucketSupply(now Instant) supply {
	plenty := q.Balance.above(now, min(q.reserve(), q.Limit-1))
	return plenty.or(q.Balance.above(now, 0).and(q.Bucket.Trickle.above(now, 0)))
}

func (b *Bucket) spend(now Instant, count float64) {
	b.Trickle.spend(now, clamp(b.Trickle.level(now), 0, count))
}

// probeRefill follows a request that was admitted and brought no reading.
func (q *Quota) probeRefill(now Instant, traffic Traffic) {
	// A reading may already have counted the requests that were in flight.
	if q.Balance.level(now) < -traffic.InFlight {
		q.Balance.set(now, -traffic.InFlight)
	}
	rise := min(0.02, 1/q.Limit)
	if q.Bucket.Guessed {
		rise = guessGrowth / max(1, q.Balance.rate())
	}
	if (q.Bucket.Guessed || q.Blind > blindPatience) && q.Balance.level(now) < q.reserve()+2 {
		q.setRefill(now, q.Balance.rate()*(1+rise))
		// The balance is at most full, which bounds the rate once a refusal comes.
		q.Bucket.Marks.add(Mark{
			Early: now, Late: now, Doubtful: traffic.Doubtful, Spilled: true,
			Low: traffic.Settled, High: q.Limit + traffic.Settled + traffic.InFlight,
		})
	}
}

func (q *Quota) estimateRefill(s sighting) {
	b, estimate := q.Bucket, q.Balance.rate()
	own := 1.0
	if s.refused {
		own = 0
	}
	latest := Mark{
		Early: s.ticket.At, Late: s.now, Doubtful: s.traffic.Doubtful,
		Low:  s.Remaining + s.ticket.Settled + own,
		High: s.Remaining + 1 + s.traffic.Settled + s.traffic.InFlight,
	}
	if s.Remaining+q.Blind+s.traffic.InFlight+2 >= q.Limit {
		b.Marks.spill()
	}
	low, high := b.Marks.bounds(latest)
	switch {
	case s.refused && s.ticket.At > b.RefusedAt:
		b.RefusedAt = s.now
		estimate = max(min(max(low, estimate/2), high), estimate/4)
	case !s.refused && q.Repeats >= stuckReadings && s.Remaining < q.reserve():
		estimate *= 1.1
	case estimate < low:
		estimate = low
	case estimate > high && s.ticket.At > b.LoweredAt:
		// By steps: a neighbour's one burst looks like no refill at all, and
		// a rate of nothing would bring no reading to correct it.
		b.LoweredAt = s.now
		estimate = max((low+high)/2, estimate/2)
	}
	b.Guessed = b.Guessed && high > 2*estimate && !(s.refused && low > 0)
	if !s.refused {
		b.Gap = max(q.Blind, 0.8*b.Gap)
	}
	b.Proven = min(low, estimate)
	b.Marks.add(latest)
	q.setRefill(s.now, estimate)
}
