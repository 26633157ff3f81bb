package limit

const (
	// probeInterval spaces the requests that ask whether a window has renewed.
	probeInterval = 1.0
	// maxBypassed successes in a row show that a window guards some other route.
	maxBypassed = 10
)

// Window is the part of a quota that has a reset. Headers do not say whether
// it is fixed, sliding or a bucket, so at the reset one request goes first and
// its reading tells how much has come back.
type Window struct {
	// Length is the stated window, or else the longest reset seen.
	Length Seconds
	// ResetAt is the earliest time by which the reset is sure to have passed.
	ResetAt Instant
	// ProbedAt is when the first probe was let go, if none is answered yet.
	ProbedAt Instant
	Probing  bool
	// Pad is added to the resets of a server that rounds them down.
	Pad Seconds
	// Stepped says that gradual refill was tried and did not come.
	Stepped bool
	// Setbacks counts refusals under gradual refill, each of which widens the reserve.
	Setbacks float64
	// Unread counts the windows in a row in which no response named the quota.
	Unread int
	// Bypassed counts the successes in a row that named no quota.
	Bypassed int
}

func (q *Quota) windowSupply(now Instant) supply {
	w := q.Window
	if now >= w.ResetAt {
		if !q.Read {
			q.renew(now, 0)
		} else if q.Balance.level(now) < 1 {
			if !w.Probing {
				w.Probing, w.ProbedAt = true, now
			}
			q.Balance.set(now, 1)
			w.ResetAt = now.Add(probeInterval)
		}
	}
	if level := q.Balance.level(now) + rounding; level >= 1 {
		return supply{room: level}
	}
	return closedUntil(now, w.ResetAt)
}

func (q *Quota) renew(now Instant, spent float64) {
	w := q.Window
	q.Balance.set(now, q.Limit-spent)
	w.ResetAt, w.Probing = now.Add(max(w.Length, probeInterval)+cushion), false
	w.Unread++
}

// assumeRenewed trusts the reset when a probe is answered without a reading.
func (q *Quota) assumeRenewed(now Instant, ticket Ticket, traffic Traffic) {
	if q.Window.Probing && ticket.At >= q.Window.ProbedAt {
		q.renew(now, 1+traffic.InFlight)
	}
}

// bypass refunds a success that named no quota: many servers limit one route,
// such as their login, and state the limit only there.
func (q *Quota) bypass(now Instant, ticket Ticket, traffic Traffic) {
	q.Window.Bypassed++
	q.assumeRenewed(now, ticket, traffic)
	q.Balance.add(now, 1)
}

func (q *Quota) observeReset(s sighting) {
	w := q.Window
	probe := w.Probing && s.ticket.At >= w.ProbedAt
	later := s.ticket.At.Add(s.Reset-s.Precision) > w.ResetAt
	// A reset that recedes as we spend is the time until a bucket is full.
	receding := q.Read && later && !w.Probing && s.now < w.ResetAt.Add(-s.Precision-w.Pad) && s.Remaining < q.Remaining
	// A new window that starts partly used carries the last one with it. In
	// its first instants it has given nothing back, and refuses the probe.
	stillFull := s.Exhausted() && s.Window == 0 && s.retryAfter > 0
	carried := probe && (!s.refused || stillFull) && s.Remaining < q.Limit-1-s.traffic.InFlight && s.Reset >= w.Length/2
	early := probe && s.refused && s.Reset < min(s.Precision, 1)

	switch {
	case s.Window > 0:
		w.Length = s.Window
	case early && w.Pad == 0:
		// The first window was joined part way, so only this tells its length.
		w.Length = max(w.Length, s.retryAfter)
	case !s.refused || carried:
		w.Length = max(w.Length, s.Reset)
	}
	if early {
		w.Pad = min(s.Precision, 1)
	}
	resetAt := s.now.Add(min(s.Reset, longestReset) + w.Pad)
	if s.Reset == 0 {
		resetAt = s.now.Add(min(s.Precision, 1))
	}
	switch {
	case s.refused && s.Exhausted() && s.retryAfter > 0 && !q.restatesWindow(s):
		w.ResetAt = s.now.Add(s.retryAfter)
	case later || probe || !q.Read || s.ticket.At >= w.ResetAt:
		w.ResetAt = resetAt
	default:
		w.ResetAt = min(w.ResetAt, resetAt)
	}
	w.Probing, w.Unread, w.Bypassed = w.Probing && !probe, 0, 0

	switch {
	case q.Bucket == nil && !w.Stepped && (receding || carried):
		perSecond := rateOf(q.Limit-s.Remaining, max(s.Reset+min(s.Precision, 1)/2, w.Length/2))
		q.refillAt(s.now, perSecond, perSecond/4)
	case q.Bucket != nil && s.refused && s.ticket.At > q.Bucket.RefusedAt:
		w.Setbacks++
		if q.Balance.rate() <= 2*q.Bucket.Slowest {
			q.Bucket, w.Stepped = nil, true
			q.Balance.reshape(s.now, 0, q.Limit)
		}
	}
}

// restatesWindow says that a Retry-After only repeats the window's length, as
// some sliding limiters do. It binds the refused call, but not the others.
func (q *Quota) restatesWindow(s sighting) bool {
	w := q.Window
	return w != nil && q.Live && s.retryAfter >= w.Length-1 && s.retryAfter <= w.Length+1 &&
		(q.Bucket != nil || s.Reset+s.Precision <= s.retryAfter)
}
