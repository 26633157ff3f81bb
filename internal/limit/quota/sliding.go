package quota

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// A sliding window counts the requests of the last so many seconds, so it never
// starts afresh. We never put more than the limit into any stretch of that
// length. If the server then turns out to count more than we sent, or refuses,
// we also pace it like a bucket that refills in one length. The two together are
// safe on every kind of window, so any that keeps refusing ends up here.
//
// Say the limit is 100 in 10 s, and we sent 60 at 0 s and 40 at 3 s. Then 60 more
// leave just after 10 s, and 40 just after 13 s.

const (
	// slideShare of the limit is left unspent. Unlike a bucket's reserve it is
	// lost anew in every window, so it starts small, and grows by one request at
	// each setback up to widestReserve.
	slideShare, widestReserve = 0.015, 0.1
	// slideTolerance is how much faster than a window a bucket may seem, and yet be one.
	slideTolerance = 0.25
	// A balance that stays above unusedShare of the limit shows that the window is no such thing.
	unusedShare = 0.25
	// lengthenSetbacks, the last of them soon after another, show that the length was guessed too short.
	lengthenSetbacks = 5
	// slideJitter is the share of the worst difference in travel times that a stretch allows for.
	slideJitter = 0.75
)

func (q *Quota) startSliding(now limit.Instant, setbacks float64) {
	q.becomeBucket(now, limit.RateOf(q.Limit, q.Window.Length))
	q.Renewal, q.Window.Setbacks, q.Window.RoseAt = Sliding, setbacks, now
}

func (q *Quota) slideReserve() float64 {
	return min(slideShare*q.Limit+q.Window.Setbacks, widestReserve*q.Limit, q.Limit-1)
}

func (q *Quota) stretch() limit.Seconds {
	return q.Window.Length + slideJitter*q.jitter() + 2*stated.Spacing
}

// observeSlide takes whether the reading came with a refusal soon after another.
func (q *Quota) observeSlide(s *stated.Sighting, refusedAgain bool) {
	w := &q.Window
	ours := q.Sent.Since(s.Counted.Earliest.Add(-q.stretch()))
	if q.Limit-s.Remaining > ours+1+slideShare*q.Limit {
		w.Setbacks = max(w.Setbacks, 1)
	}
	if s.Remaining <= unusedShare*q.Limit || ours < (1-unusedShare)*q.Limit {
		w.RoseAt = s.Now
	}
	switch unused := s.Now > w.RoseAt.Add(repeatLengths*w.Length); {
	case unused:
		// We send all that such a window allows, and the server has room to spare.
		q.becomeBucket(s.Now, limit.RateOf(q.Limit, w.Length))
	case refusedAgain && w.Setbacks >= lengthenSetbacks && w.Length < w.Longest:
		w.Length, w.Setbacks = min(w.Length+1, w.Longest), 1
	}
	q.Balance.Reshape(s.Now, limit.RateOf(q.Limit, w.Length), q.Limit)
}

func (q *Quota) slidingSupply(now limit.Instant, demand limit.Demand) limit.Supply {
	from := now.Add(-q.stretch())
	q.Sent.Forget(from.Add(-slowTrip - q.config.Slack))
	available := limit.Supply{Room: q.Limit - q.Sent.Since(from) + limit.Epsilon}
	if available.Room < 1 {
		available = limit.Supply{Wait: max(q.Sent.Leaving(q.Limit-1).Sub(from), clockMargin)}
	}
	if q.Window.Setbacks == 0 {
		q.Balance.Set(now, available.Room)
		return available
	}
	return available.And(q.Balance.Above(now, max(0, math.Floor(q.slideReserve()-1))+q.spare(demand)))
}
