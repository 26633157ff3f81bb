package quota

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// This file is what readings show of a window: its length, its reset, and whether it is one at all.

// learnLength takes the shortest length that the resets allow, and returns the reading's reset.
func (w *Window) learnLength(s *stated.Sighting) (reset limit.Seconds) {
	if reset = cmp.Or(min(s.Reset, limit.LongestReset), min(s.Precision, 1), 1); w.Late {
		return min(reset, w.Longest)
	}
	w.Longest = max(w.Longest, reset)
	// A stated length, or an exact time from now, leaves scouts nothing to find.
	w.Scouted = w.Scouted || s.Window > 0 || s.Precision < 1 && s.ResetAt == 0
	if s.Date > 0 && s.RoundTrip > s.Precision {
		// A slow answer states the window in which its request came.
		w.Longest = max(w.Longest, min(limit.Seconds(s.ResetAt-s.Date+math.Floor(float64(s.RoundTrip))), limit.LongestReset))
	}
	switch shortest := max(1, limit.Seconds(math.Floor(float64(w.Longest-s.Precision)))+1); {
	case s.Window > 0:
		w.Length, w.Longest = s.Window, s.Window
	case s.Precision < 1 || shortest > shortWindow:
		w.Length = w.Longest
	default:
		w.Length = max(w.Length, shortest)
	}
	return reset
}

// observeWindow may find that the quota is a bucket.
func (q *Quota) observeWindow(s *stated.Sighting, setback bool) {
	w, used := q.Window, q.Limit-s.Remaining
	if min(s.Reset, limit.LongestReset) >= w.Longest+s.Precision && s.Remaining < q.Remaining && s.Now < w.ResetAt && !w.Late && !w.Probing {
		// A reset that recedes as we spend is the time until a bucket is full.
		q.becomeBucket(s.Now, limit.RateOf(used, s.Reset), true)
		return
	}
	reset, count := w.learnLength(s), q.Balance.Level(s.Now)
	w.Others = max(0, used-q.Sent.Since(s.Counted.Earliest.Add(-q.stretch())))
	least, most := q.bounds(s, 0)
	// A reading from before the count was renewed can only raise it further.
	current := s.Ticket.At >= w.RenewedAt || setback
	if !current {
		most = max(most, count)
	}
	if s.Ticket.At >= w.OpenedAt || w.RenewedAt == 0 {
		if perSecond := q.judge(s, used); perSecond > 0 {
			q.becomeBucket(s.Now, perSecond, false)
			q.Bucket.Fades = w.Probing
			return
		}
		if w.Probing && !s.Refused {
			w.Renewals++
		}
		w.Probing = false
	}
	if setback {
		w.Renewals = 0
	}
	if current && s.Ticket.At >= q.NewsAt {
		w.ResetAt = s.Now.Add(min(reset, cmp.Or(s.RetryAfter, reset)))
	}
	q.Balance.Set(s.Now, limit.Clamp(count, min(least, most), most))
}

// judge returns the refill rate that a reading suggests, if it cannot be a window's.
func (q *Quota) judge(s *stated.Sighting, used float64) (perSecond float64) {
	w := q.Window
	whole, age := limit.RateOf(q.Limit, w.Length), s.Ticket.At.Sub(w.OpenedAt)
	// The server has forgotten requests of ours that are much younger than a length. used includes this one.
	forgot := used <= q.Sent.By(s.Counted.Earliest)-q.Sent.By(max(w.OpenedAt.Add(-2*stated.Spacing), s.Now.Add(-riseShare*w.Length)))
	switch rose := forgot && s.Alone() && s.Remaining+1 >= q.Remaining+max(1, riseStep*q.Limit); {
	case q.Standing == stated.Assumed:
	case w.Probing:
		// A new window has begun, and the last one is fading out of it.
		begun := s.Reset-s.Precision >= max(w.Length/2, 1) || s.Reset > 0 && w.Others > fadingShare*q.Limit
		if begun && used > w.Probes+s.Traffic.InFlight+fadingShare*q.Limit && w.Renewals < trustedRenewals {
			return limit.RateOf(q.Limit, w.Longest)
		}
	case s.Exhausted() && q.Remaining < 1 && !s.Refused && s.Window == 0 && s.ResetAt == 0 && age < riseShare*w.Length &&
		q.Sent.Since(w.OpenedAt.Add(-2*stated.Spacing))-s.Traffic.InFlight > q.Limit+1:
		// It goes on accepting with nothing left.
		return whole
	case !rose:
		w.Scouted = w.Scouted || s.Exhausted() && age >= q.lastScoutAge()
	case w.Rises+1 >= bucketRises && age < 1 && !w.Scouted:
		return whole
	default:
		if s.Now < w.ResetAt.Add(-s.Precision) && age > 1 && used <= s.Traffic.InFlight+1 {
			// It is whole before its reset, so its length lies between this scout's age and the last one's.
			w.Late, w.Longest, w.Length, w.Renewals = true, age, max(1, limit.Seconds(math.Round(float64(age/2)))), 1
		}
		if w.OpenedAt = s.Ticket.At; !w.Scouted && age < 1 {
			w.Rises++
		}
	}
	return 0
}
