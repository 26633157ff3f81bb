package limit

import "math"

// A quota is a limit on requests whose balance the server states. We keep our
// own count: each request is charged as it leaves, and each reading corrects
// the count. Answers overtake each other, so only a reading whose request left
// after the last correction can raise it.
//
// Say a reading of 28 comes while 3 other requests are in flight. The count
// becomes 25. A reading of 29 that comes next is older news, and adds nothing.
//
// How the balance comes back is the quota's Renewal, and each has its file.

// Renewal is how a quota comes back.
type Renewal int

// The renewals. The values are stored, so they never change.
const (
	Gradually Renewal = iota // a bucket, which refills at a steady rate: bucket.go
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
	slowTrip Seconds = 1
	// surprisingWait is the shortest hold that is worth a second opinion.
	surprisingWait Seconds = 60
)

// Quota is our count of one limit on requests.
type Quota struct {
	Name     string
	Limit    float64
	Renewal  Renewal
	Standing Standing
	Balance  Tokens
	Sent     Spending

	// SetAt is when a reading last replaced the balance. Only a request sent
	// after that is sure to carry newer news.
	SetAt Instant
	// Lowest is the least of the readings since, the last of them at LowestAt.
	// A fixed window's balance only falls, so there it includes that reading.
	Lowest   float64
	LowestAt Instant

	// Remaining is the last reading, and Repeats how often it has come in a row.
	Remaining float64
	Repeats   int
	// Blind counts the requests since the last reading.
	Blind float64
	// Doubting says that the last reading was set aside as too surprising.
	Doubting bool

	// Bucket is used while the quota renews Gradually. Window has what its resets have shown.
	Bucket Bucket
	Window Window

	set *Set
}

// sighting is a reading with its circumstances.
type sighting struct {
	Reading
	now     Instant
	ticket  Ticket
	refused bool
	// retryAfter is the wait that the refusal asked for, or zero.
	retryAfter Seconds
	traffic    Traffic
	counted    reach
}

// refillRate is a bucket's rate as the reading states or implies it, or zero.
func (s sighting) refillRate() float64 {
	// Figures this many times their own error give the rate within 5% each.
	const sharp = 20
	if s.Rate == 0 && s.Refills && s.Precision > 0 && s.Reset >= sharp*s.Precision && s.Limit-s.Remaining >= sharp {
		return rateOf(s.Limit-s.Remaining, s.Reset)
	}
	return s.Rate
}

// hasReset says whether a reading may be a window's.
func (r Reading) hasReset() bool { return !r.Refills && (r.Precision > 0 || r.PolicyOnly) }

func newQuota(now Instant, set *Set, reading Reading, spent float64) *Quota {
	limit := max(reading.Limit, reading.Remaining+1)
	q := &Quota{Name: reading.Name, Limit: limit, Balance: NewTokens(now, 0, limit, limit-spent), SetAt: now, LowestAt: now, set: set}
	q.Sent.add(now, spent)
	if reading.hasReset() {
		q.startWindow(now, reading)
	} else {
		q.startBucket(now, reading)
	}
	return q
}

func (q *Quota) supply(now Instant, demand Demand) supply {
	switch q.Renewal {
	case Gradually:
		return q.bucketSupply(now, demand).by(ByQuota)
	case Sliding:
		return q.slidingSupply(now).by(ByQuota)
	default:
		return q.windowSupply(now).by(ByQuota)
	}
}

func (q *Quota) spend(now Instant, count float64, _ Demand) {
	q.Balance.spend(now, count)
	q.Sent.add(now, count)
	switch q.Renewal {
	case Gradually:
		q.Bucket.spend(now, count)
	case AtReset:
		q.noteProbes(now, count)
	case Sliding:
	}
}

func (q *Quota) refund(now Instant, count float64, _ Demand) {
	q.Balance.add(now, count)
	q.Sent.takeBack(count)
	q.Window.Probes = max(0, q.Window.Probes-count)
}

// left is the balance, counting a reset that has passed with nobody asking.
func (q *Quota) left(now Instant) float64 {
	if q.Renewal == AtReset && now >= q.Window.end() {
		return q.Limit
	}
	return max(0, q.Balance.level(now))
}

func (q *Quota) outlook(now Instant, calls float64) outlook {
	level := q.left(now)
	if q.Renewal == AtReset {
		return windowOutlook(now, calls-level, q.Limit, max(q.Window.Length, 1), q.Window.next(now))
	}
	return outlook{rate: q.Balance.rate(), takes: timeFor(calls-level, q.Balance.rate())}
}

// miss notes a response that was charged but did not mention this quota.
func (q *Quota) miss(now Instant, ticket Ticket) {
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
func (q *Quota) doubts(s sighting) bool {
	sudden := q.Balance.level(s.now) > s.traffic.InFlight+max(1, q.Limit/10)
	surprising := s.Reset > q.Window.Longest+surprisingWait || s.Reset > surprisingWait && sudden
	q.Doubting = !q.Doubting && q.Standing != Assumed && q.Renewal != Gradually && s.Exhausted() && surprising
	return q.Doubting
}

func (q *Quota) observe(s sighting) {
	first := q.Standing == Assumed
	resized := s.Limit > 0 && s.Limit != q.Limit || s.Remaining >= q.Limit+1
	if resized {
		q.Limit = max(s.Limit, s.Remaining+1-min(1, s.Limit))
		q.Balance.reshape(s.now, q.Balance.rate(), q.Limit)
		if q.Window.Longest > 0 && !first {
			// The refusals that a lowered limit brings say nothing of the window's kind.
			q.Window.RefusedAt = s.now.Add(q.Window.Length)
		}
	}
	if q.Repeats++; first || s.Remaining != q.Remaining {
		if q.Repeats = 0; !first && !resized {
			q.Standing = Live
		}
	}
	current := true
	if s.hasReset() {
		current = q.observeReset(s)
	}
	if q.Renewal == Gradually {
		if (resized || first) && !s.hasReset() {
			q.startBucket(s.now, s.Reading)
		}
		q.estimateRefill(s)
	}
	switch {
	case !current:
	case q.Renewal == Sliding, s.now.Sub(s.ticket.At) > slowTrip+q.set.config.Slack && !first:
		q.carry(s)
	default:
		q.settle(s, first)
	}
	q.Standing, q.Remaining, q.Blind = max(q.Standing, Stated), s.Remaining, 0
}

// settle takes a reading that came quickly, and so may have counted none of the requests in flight.
func (q *Quota) settle(s sighting, first bool) {
	stated := s.Remaining - (s.traffic.Unread - s.ticket.Unread)
	if q.Renewal == Gradually {
		// The bucket went on refilling while the answer travelled, and will
		// while the next request does.
		stated += min(s.traffic.FastestTrip, s.now.Sub(s.ticket.At)).at(q.Bucket.Proven)
	}
	uncounted := s.traffic.InFlight
	if s.traffic.FastestTrip == 0 || s.traffic.FastestTrip > slowTrip || uncounted > q.Limit-s.Remaining && s.refused {
		uncounted = min(uncounted, q.Sent.since(s.counted.earliest))
	}
	level := stated - uncounted
	if s.ticket.At >= q.SetAt || first {
		if q.LowestAt > max(s.ticket.At, q.SetAt) {
			stated = min(stated, q.Lowest)
		}
		level, q.SetAt, q.Lowest = stated-uncounted, s.now, stated
	} else {
		if q.LowestAt <= q.SetAt && q.Renewal != AtReset {
			q.Lowest = stated
		}
		q.Lowest, q.LowestAt = min(q.Lowest, stated), s.now
		// The reading accounts for its own request, which was already charged.
		count := q.Balance.level(s.now)
		if level = min(level, count+1); q.Renewal == AtReset {
			level = min(level, max(count, q.Lowest-uncounted))
		}
	}
	if s.traffic.InFlight == 0 {
		level = max(level, 0)
	}
	q.Balance.set(s.now, level)
}

// carry takes a reading by the rule of spending.go.
func (q *Quota) carry(s sighting) {
	least, most := q.Sent.carry(s.now, s.counted, s.Remaining, 1, q.Balance.rate())
	most = max(most, s.Remaining-s.traffic.InFlight)
	if s.refused {
		most = min(most, s.Remaining)
	}
	switch {
	case s.ticket.At < q.SetAt:
		least = min(least, q.Balance.level(s.now))
	case q.Renewal == Gradually && !math.IsInf(least, -1):
		// What a bucket's count is short by is not lost, so it takes the safer end.
		most = min(least, most)
	}
	if q.Renewal != AtReset || max(q.SetAt, q.LowestAt) < q.Window.OpenedAt {
		q.Lowest = s.Remaining
	}
	q.SetAt, q.Lowest, q.LowestAt = max(q.SetAt, s.ticket.At), min(q.Lowest, s.Remaining), s.now
	if q.Renewal == AtReset {
		// A fixed window's lowest reading has counted every request that is answered.
		least = q.Lowest - s.traffic.InFlight
	}
	q.Balance.set(s.now, clamp(q.Balance.level(s.now), min(least, most), most))
}
