package limit

// Quota is a ledger of one limit that the server states. It charges each
// request as it leaves and is corrected by readings. How it renews is up to
// bucket.go, if it refills gradually, or window.go, if it does so in steps.
type Quota struct {
	Name    string
	Limit   float64
	Balance Tokens

	// SetAt is when a reading last replaced the balance. Only a request sent
	// after that is sure to carry newer news.
	SetAt Instant
	// Lowest is the least of the readings since, the last of them at LowestAt.
	Lowest   float64
	LowestAt Instant

	// Read is false until the first balance. Live says that the balance has
	// been seen to move, which a nonsense header does not.
	Read, Live bool
	Remaining  float64
	Repeats    int
	// Blind counts the requests since the last reading.
	Blind float64

	Bucket *Bucket
	Window *Window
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
}

func newQuota(now Instant, reading Reading, spent float64) *Quota {
	limit := max(reading.Limit, reading.Remaining+1)
	q := &Quota{Name: reading.Name, Limit: limit, Balance: NewTokens(now, 0, limit, limit-spent), SetAt: now, LowestAt: now}
	if reading.Precision > 0 || reading.PolicyOnly {
		q.Window = &Window{Length: reading.Window, ResetAt: now.Add(reading.Window)}
	} else {
		q.startBucket(now, reading)
	}
	return q
}

func (q *Quota) supply(now Instant, _ Demand) supply {
	if q.Bucket != nil {
		return q.bucketSupply(now).by(ByQuota)
	}
	return q.windowSupply(now).by(ByQuota)
}

func (q *Quota) rate() float64 {
	if q.Bucket != nil {
		return q.Balance.rate()
	}
	return rateOf(q.Limit, max(q.Window.Length, 1))
}

func (q *Quota) spend(now Instant, count float64, _ Demand) {
	q.Balance.spend(now, count)
	if q.Bucket != nil {
		q.Bucket.spend(now, count)
	}
}

func (q *Quota) refund(now Instant, count float64, _ Demand) { q.Balance.add(now, count) }

func (q *Quota) outlook(now Instant, calls float64) outlook {
	ahead := outlook{rate: q.rate(), takes: timeFor(calls-q.Balance.level(now), q.rate())}
	if q.Bucket == nil && q.Balance.level(now) < 1 {
		ahead.busyUntil = q.Window.ResetAt
	}
	return ahead
}

// miss notes a response that was charged but did not mention this quota.
func (q *Quota) miss(now Instant, ticket Ticket, traffic Traffic) {
	q.Blind++
	q.Lowest--
	if q.Bucket != nil {
		q.probeRefill(now, traffic)
	} else {
		q.assumeRenewed(now, ticket, traffic)
	}
}

func (q *Quota) observe(s sighting) {
	resized := s.Limit > 0 && s.Limit != q.Limit || s.Remaining >= q.Limit+1
	if resized {
		q.Limit = max(s.Limit, s.Remaining)
		q.Balance.reshape(s.now, q.Balance.rate(), q.Limit)
	}
	if q.Read && s.Remaining == q.Remaining {
		q.Repeats++
	} else {
		q.Live, q.Repeats = q.Live || q.Read && !resized, 0
	}
	if q.Window != nil && s.Precision > 0 {
		q.observeReset(s)
	}
	switch {
	case q.Bucket != nil && q.Window == nil && (resized || !q.Read):
		q.startBucket(s.now, s.Reading)
		fallthrough
	case q.Bucket != nil:
		q.estimateRefill(s)
	}
	q.settle(s)
	q.Read, q.Remaining, q.Blind = true, s.Remaining, 0
}

// settle corrects the balance. A reading that may be stale can only lower it.
func (q *Quota) settle(s sighting) {
	stated := s.Remaining - (s.traffic.Unread - s.ticket.Unread)
	if q.Bucket != nil {
		// The bucket went on refilling while the answer travelled, and will
		// while the next request does.
		stated += s.traffic.FastestTrip.at(q.Bucket.Proven)
	}
	level := stated - s.traffic.InFlight
	if s.ticket.At >= q.SetAt || !q.Read {
		if q.LowestAt > max(s.ticket.At, q.SetAt) {
			level = min(stated, q.Lowest) - s.traffic.InFlight
		}
		q.SetAt, q.Lowest = s.now, stated
	} else {
		// The reading accounts for its own request, which was already charged.
		level = min(level, q.Balance.level(s.now)+1)
		if q.LowestAt <= q.SetAt {
			q.Lowest = stated
		}
		q.Lowest, q.LowestAt = min(q.Lowest, stated), s.now
	}
	if s.traffic.InFlight == 0 {
		level = max(level, 0)
	}
	q.Balance.set(s.now, level)
}
