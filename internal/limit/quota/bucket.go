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
	// The first guess at a refill rate fills the bucket in guessedFillTime, which most
	// beat. slowestGuess keeps the next reading of a small bucket from being far off.
	guessedFillTime, slowestGuess = limit.Seconds(60), 0.5
	// An estimate never falls below leastShare of the whole refill, or it would starve itself of readings.
	leastShare, fastestRefill = 0.1, 1e9

	// The reserve is a few requests and a moment's refill, up to a share of the bucket.
	reserveCalls, reserveTime, reserveShare = 6, limit.Seconds(0.2), 0.1
	// It is at least what requests can gain on each other, up to jitterShare of the bucket.
	jitterShare = 0.25
	// A window that fades loses its reserve anew in every length, so it keeps only fadingReserve.
	fadingReserve = 0.015
	// A reset of sharpReset times its error tells the rate.
	sharpReset = 4
	// While the rate is a guess, guessReadingRate requests a second may draw on the reserve, to bring readings.
	guessReadingRate = 2
	// trickleShare of the rate may go into the reserve, and an urgent call take urgentShare of it.
	trickleShare, urgentShare = 0.5, 0.5
	// spareShare of a bucket is the most that is left to other members' more urgent calls.
	spareShare = 0.25

	// Without readings only a refusal can show the rate. So a guess gains guessGrowth of itself each second, or
	// closerGrowth up to provenReach times a proven rate, until two refusals have measuredOver requests between them.
	guessGrowth, closerGrowth, provenReach, measuredOver = 0.6, 0.15, 3, 40
	// A measured rate gains blindGrowth a request, after blindPatience of them.
	blindGrowth, blindPatience = 0.001, 400
	// Requests to a bucket that is only assumed start at searchRate, which each answer raises by searchStep.
	searchRate, searchStep = 40, 0.3
	// fullWithin requests of its size, a bucket may have been full.
	fullWithin = 2
)

// Bucket is what is known of a quota's refill, whose estimate is the rate of the Balance.
type Bucket struct {
	// Whole is the refill with nobody else on the key: as stated, or the fastest proven.
	Whole float64
	// Guessed says that nothing has confirmed the rate yet.
	Guessed bool `json:",omitzero"`
	// Timed says that a stated reset is the time until it is full.
	// Fades says that it is a window from which the last one fades out.
	Timed, Fades bool  `json:",omitzero"`
	Marks        Marks `json:",omitempty"`
	// Trickle lets requests into the reserve, so that a neighbour who holds the balance low cannot shut us out.
	Trickle   limit.Tokens
	LoweredAt limit.Instant
}

func (q *Quota) startBucket(now limit.Instant, reading limit.Reading) {
	told := reading.Rate
	if told == 0 && reading.Window > 0 {
		told = limit.RateOf(q.Limit, reading.Window)
	}
	q.Bucket = &Bucket{Whole: told, Guessed: told == 0, Timed: reading.Refills, Trickle: limit.NewTokens(now, 0, 1, 0)}
	q.setRefill(now, cmp.Or(told, max(limit.RateOf(q.Limit, guessedFillTime), slowestGuess)))
}

// space makes the trickle the pace of all requests, so it keeps what accrues while a timer is late.
func (q *Quota) space(now limit.Instant, perSecond float64) {
	q.Bucket.Trickle.Reshape(now, perSecond, 1+q.config.Slack.At(perSecond))
}

// search spaces the requests to an assumed bucket, which may be smaller than we think.
func (q *Quota) search(now limit.Instant) {
	if q.Bucket != nil {
		q.Bucket.Trickle.Set(now, 1)
		q.space(now, max(searchRate, q.Balance.Rate()))
	}
}

func (q *Quota) becomeBucket(now limit.Instant, perSecond float64, timed bool) {
	q.Window = nil
	q.startBucket(now, limit.Reading{Rate: perSecond, Refills: timed})
}

func (q *Quota) setRefill(now limit.Instant, perSecond float64) {
	b := q.Bucket
	perSecond = limit.Clamp(perSecond, leastShare*cmp.Or(b.Whole, slowestGuess), fastestRefill)
	q.Balance.Reshape(now, perSecond, q.Limit)
	switch {
	case q.contested():
		q.space(now, max(perSecond, b.Whole))
	case b.Guessed:
		b.Trickle.Reshape(now, max(trickleShare*perSecond, guessReadingRate), 1)
	default:
		b.Trickle.Reshape(now, trickleShare*perSecond, 1)
	}
}

func (q *Quota) reserve() float64 {
	reserve := min(reserveShare*q.Limit, reserveCalls+reserveTime.At(q.Balance.Rate()))
	reserve = max(reserve, min(jitterShare*q.Limit, q.traffic.FastestTrip.At(q.Balance.Rate())))
	if q.Bucket.Fades {
		reserve = min(reserveShare*q.Limit, 2+fadingReserve*q.Limit)
	}
	return min(reserve, q.Limit-1)
}

func (q *Quota) bucketSupply(now limit.Instant, demand limit.Demand) limit.Supply {
	reserve, spare := q.reserve(), min(demand.Spare(), spareShare*(q.Limit-1))
	available := q.Balance.Above(now, reserve+spare)
	switch {
	case q.Standing == stated.Assumed:
		return q.Balance.Above(now, spare)
	case q.contested():
		return q.Bucket.Trickle.Above(now, 0)
	case available.Room >= 1:
		return available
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

// probeRefill follows a request that was admitted and brought no reading.
func (q *Quota) probeRefill(now limit.Instant) {
	b, traffic := q.Bucket, q.traffic
	if q.Standing == stated.Assumed {
		// What was accepted beyond the count is owed by nobody.
		q.Balance.Set(now, max(q.Balance.Level(now), -traffic.InFlight))
		q.space(now, b.Trickle.Rate()+searchStep)
		return
	}
	rise := blindGrowth
	if b.Guessed {
		if rise = guessGrowth; provenReach*b.Whole > q.Balance.Rate() {
			rise = closerGrowth
		}
		rise /= max(1, q.Balance.Rate())
	}
	// The answers to a burst say nothing of the rate.
	paced := traffic.InFlight <= q.reserve()+fullWithin+2*traffic.Trip.At(q.Balance.Rate())
	if paced && (b.Guessed || q.Blind > blindPatience) && q.Balance.Level(now) < q.reserve()+fullWithin {
		q.setRefill(now, q.Balance.Rate()*(1+rise))
		// The balance is at most full, which bounds the rate once a refusal comes.
		b.Marks.add(Mark{
			Early: now, Late: now, Doubtful: traffic.Doubtful, Spilled: true,
			Low: traffic.Settled, High: q.Limit + traffic.Settled + traffic.InFlight,
		})
	}
}

// toldRefill is the least rate at which the bucket can be full by its stated reset.
func toldRefill(s *stated.Sighting) float64 {
	if s.Reset == 0 || s.Refused {
		return 0
	}
	return limit.RateOf(max(1, s.Limit-s.Remaining-1), s.Reset+min(s.Precision, stated.Spacing))
}

// observeBucket lowers the rate by halves at most: a neighbour's one burst looks like no refill at all.
func (q *Quota) observeBucket(s *stated.Sighting, setback, afresh bool) {
	if afresh && !isWindow(s.Reading) {
		q.startBucket(s.Now, s.Reading)
		q.Bucket.LoweredAt = s.Now
	}
	if q.Standing == stated.Assumed && len(q.Sent) > 0 {
		// The bucket was at most full when we began.
		began := q.Sent[0].At
		settled := s.Traffic.Settled + s.Traffic.InFlight - q.Sent.Since(began)
		q.Bucket.Marks, q.Bucket.Guessed = Marks{{Early: began, Late: began, Low: settled, High: settled + q.Limit, Spilled: true}}, q.Bucket.Guessed || q.Disproved
	}
	b, estimate, latest := q.Bucket, q.Balance.Rate(), markOf(s)
	if s.Remaining+q.Blind+s.Traffic.InFlight+fullWithin >= q.Limit {
		b.Marks.spill()
	}
	low, high := b.Marks.bounds(latest)
	if told := toldRefill(s); b.Timed && told > b.Whole {
		b.Whole, estimate = told, max(estimate, min(told, high))
		b.Guessed = b.Guessed && s.Reset < sharpReset*s.Precision
	}
	switch lowerable := s.Ticket.At > b.LoweredAt; {
	case setback && lowerable && !q.IsTrial(s.Ticket):
		b.LoweredAt = s.Now.Add(s.RetryAfter)
		estimate = max(min(max(low, estimate/2), high), estimate/4)
	case estimate < low:
		estimate = low
	case estimate > high && lowerable:
		b.LoweredAt = s.Now
		estimate = max((low+high)/2, estimate/2)
	}
	b.Guessed = b.Guessed && high > 2*estimate && (!setback || afresh || q.Blind < measuredOver)
	proven := min(low, estimate)
	b.Whole = max(b.Whole, proven)
	b.Marks.add(latest)
	q.setRefill(s.Now, estimate)

	least, most := q.bounds(s, proven)
	q.Balance.Set(s.Now, limit.Clamp(q.Balance.Level(s.Now), min(least, most), most))
}
