package quota

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// A reset is mostly stated in whole seconds, and is then up to a second late, or
// two if it is a time on the server's clock. On a short window that is much of
// the time. But a window began no later than a request that it counted, so it
// ends no later than one length after. We wait for the earlier of the two.
//
// Say a window of 10 a second opens at 12:00:00.3 and states a reset of
// 12:00:02. It can be no shorter than a second, so we take it for that, and go
// again at 12:00:01.3. If that is refused twice, we take it for two.

const (
	// shortWindow is the longest whose length is guessed low. Beyond it a second is too little to risk a refusal for.
	shortWindow limit.Seconds = 30
	// clockMargin, and clockShare of a length, cover the errors of timers and clocks.
	clockMargin, clockShare limit.Seconds = 0.003, 0.002
	// Setbacks at or past these call for a longer length, and for a sliding window. A good renewal forgives some.
	lengthSetbacks, slidingSetbacks, forgiven = 1.5, 2.5, 0.25
	// A setback within repeatLengths of the last is no accident.
	repeatLengths = 2
	// quietLengths with no refusal make it worth trying the shortest length again.
	quietLengths = 32
	// scoutedWindow is the longest window that could be a bucket without its resets showing it.
	scoutedWindow limit.Seconds = 3
	// Two rises within this share of a length cannot both be a fixed window's reset.
	riseShare = 0.75
)

// jitter is how much later than one request another can arrive, beyond the time between their leaving.
func (q *Quota) jitter() limit.Seconds {
	return min(cmp.Or(q.traffic.FastestTrip, limit.LongestJitter), limit.LongestJitter) + clockMargin
}

// scoutTime is when the last request of a short window may go. Held until half
// way, it shows at no risk whether anything comes back before the reset.
func (q *Quota) scoutTime() limit.Instant {
	if w := &q.Window; !w.Steady && w.DueAt != 0 && w.Length <= scoutedWindow && q.Limit >= 2 && q.Standing == Live {
		return w.OpenedAt.Add(w.Length / 2)
	}
	return 0
}

func (w *Window) learnLength(s *stated.Sighting) {
	w.Longest = max(w.Longest, min(s.Reset, limit.LongestReset))
	shortest := max(1, limit.Seconds(math.Floor(float64(w.Longest-s.Precision)))+1)
	switch {
	case s.Window > 0:
		w.Length, w.Longest = s.Window, s.Window
	case s.Precision < 1 || w.Pad > 0 || shortest > shortWindow:
		w.Length = max(w.Length, w.Longest)
	case s.Now > w.RefusedAt.Add(quietLengths*w.Length):
		// The refusals that lengthened it may have had another cause.
		if shortest < w.Length {
			w.Renewals = 0
		}
		w.Length = shortest
	default:
		w.Length = max(w.Length, shortest)
	}
}

// observeReset says whether the reading is of the present window.
func (q *Quota) observeReset(s *stated.Sighting) (current bool) {
	w := &q.Window
	before := w.Length
	w.learnLength(s)
	w.Unread, w.Bypassed = 0, 0
	setback := s.Refused && s.Exhausted() && s.Ticket.At > w.RefusedAt
	repeated := setback && s.Now < w.RefusedAt.Add(repeatLengths*w.Length+s.RetryAfter)
	if setback {
		w.Setbacks, w.RefusedAt, w.Renewals = w.Setbacks+1, s.Now, 0
	}
	switch {
	case q.Renewal == Sliding:
		q.observeSlide(s, repeated)
	case q.Renewal == Gradually:
		if setback && q.Balance.Rate() < (1+slideTolerance)*limit.RateOf(q.Limit, w.Length) && w.Setbacks >= slidingSetbacks {
			q.startSliding(s.Now, 1)
		}
	case s.Ticket.At < w.OpenedAt:
		return false
	case w.Phase == Probing && q.Standing != Assumed:
		q.judgeProbe(s, before)
	default:
		q.judgeWithin(s, setback)
	}
	return true
}

// schedule takes the first reading of a window.
func (q *Quota) schedule(s *stated.Sighting) {
	w := &q.Window
	w.Phase, w.ResetAt = Spendable, q.statedEnd(s)
	if s.Precision < 1 {
		// A precise reset needs no guess, which could only be early.
		w.DueAt = 0
	} else if w.DueAt != 0 {
		w.DueAt = q.due(s)
	}
}

func (q *Quota) statedEnd(s *stated.Sighting) limit.Instant {
	switch {
	case s.Refused && s.Exhausted() && s.RetryAfter > 0 && !q.restatesWindow(s):
		return s.Now.Add(s.RetryAfter)
	case s.Reset == 0:
		return s.Now.Add(min(s.Precision, 1))
	}
	return s.Now.Add(min(s.Reset, limit.LongestReset) + q.Window.Pad)
}

// due is the time from which a request arrives a whole length after the one that brought the reading.
func (q *Quota) due(s *stated.Sighting) limit.Instant {
	// The fastest trip seen nears the fastest there can be as the square root of the trips seen.
	sure := s.Traffic.FastestTrip * limit.Seconds(1-1/math.Sqrt(1+s.Traffic.Settled))
	if s.Traffic.FastestTrip > limit.LongestJitter {
		sure = max(sure, s.Traffic.FastestTrip-limit.LongestJitter)
	}
	return max(s.Ticket.At, s.Now.Add(-sure)).Add(q.Window.Length*(1+clockShare) + clockMargin)
}

// judgeProbe takes the first reading after a reset. length is what was thought before it.
func (q *Quota) judgeProbe(s *stated.Sighting, length limit.Seconds) {
	w := &q.Window
	// On time is when the headers had promised a new window, and not only our guess.
	onTime, trusted := s.Ticket.At >= w.StatedEnd, w.Renewals >= fixedRenewals
	partlyUsed := s.Remaining < q.Limit-max(w.Probes, 1+s.Traffic.InFlight)
	// In its first instants a sliding window has given nothing back, and refuses.
	stillFull := s.Reset-s.Precision >= length/2 && s.Reset <= length+s.Precision ||
		onTime && s.Window == 0 && s.RetryAfter > 0 && s.Reset >= length/2
	switch {
	case s.Refused && s.Exhausted() && stillFull, !s.Refused && partlyUsed && !trusted:
		if s.Reset-s.Precision >= max(length/2, 1) {
			// A new window has begun, and the last one is fading out of it.
			w.Length = w.Longest
			q.becomeBucket(s.Now, limit.RateOf(q.Limit, w.Length))
		} else {
			q.startSliding(s.Now, 0)
		}
	case s.Refused && s.Exhausted() && w.Setbacks >= slidingSetbacks:
		q.startSliding(s.Now, 1)
	case s.Refused && s.Exhausted():
		q.cameEarly(s, onTime)
	case partlyUsed:
		w.Renewals = 0
		q.schedule(s)
	default:
		w.Renewals, w.Setbacks = w.Renewals+1, max(0, w.Setbacks-forgiven)
		q.schedule(s)
	}
}

// cameEarly takes the refusal of a probe that was still in the old window.
func (q *Quota) cameEarly(s *stated.Sighting, onTime bool) {
	w := &q.Window
	switch {
	case onTime && s.Reset < min(s.Precision, 1) && w.Pad == 0:
		w.Pad, w.Setbacks = min(s.Precision, 1), 0
		// The first window was joined part way, so only this can tell its length.
		w.Longest = max(w.Longest, s.RetryAfter)
		w.Length = w.Longest
	case !onTime && s.Window == 0 && w.Setbacks >= lengthSetbacks && w.Length <= w.Longest:
		w.Length, w.Setbacks = w.Length+1, 0
	}
	w.Phase, w.ResetAt, w.DueAt = Spendable, q.statedEnd(s), 0
}

// judgeWithin takes any later reading.
func (q *Quota) judgeWithin(s *stated.Sighting, setback bool) {
	w := &q.Window
	later := s.Ticket.At.Add(s.Reset-s.Precision) > w.ResetAt
	// A reset that recedes as we spend is the time until a bucket is full.
	receding := later && s.Now < w.ResetAt.Add(-s.Precision-w.Pad) && s.Remaining < q.Remaining && s.Precision < s.Reset
	rose := q.Standing == Live && !s.Refused && s.Ticket.At >= max(q.SetAt, q.LowestAt) && s.Remaining >= q.Lowest && s.Now.Sub(s.Ticket.At) <= slowTrip
	accepted := q.Sent.Since(max(w.OpenedAt, s.Now.Add(-riseShare*w.Length))) - s.Traffic.InFlight
	switch {
	case q.Standing == Assumed:
		w.DueAt = 0
		q.schedule(s)
	case receding:
		q.becomeBucket(s.Now, limit.RateOf(q.Limit-s.Remaining, max(s.Reset+min(s.Precision, 1)/2, w.Length/2)))
	case accepted+s.Remaining > 2*q.Limit+1 && q.Standing == Live && q.Blind == 0:
		// One reset cannot have given that much.
		q.becomeBucket(s.Now, limit.RateOf(accepted+s.Remaining-q.Limit, w.Length))
	case rose && s.Now < w.RoseAt.Add(riseShare*w.Length) && !w.Steady:
		q.becomeBucket(s.Now, limit.RateOf(q.Limit, w.Length))
	case setback && w.Setbacks >= slidingSetbacks:
		q.startSliding(s.Now, 1)
	case rose:
		w.RoseAt, w.OpenedAt, w.DueAt = s.Now, s.Ticket.At, s.Now
		q.schedule(s)
	case later || s.Refused && s.Exhausted() && s.RetryAfter > 0:
		w.DueAt = 0
		q.schedule(s)
	default:
		w.Steady = w.Steady || q.scoutTime() != 0 && s.Ticket.At >= q.scoutTime() && s.Exhausted()
		w.ResetAt = min(w.ResetAt, q.statedEnd(s))
		w.DueAt = min(w.DueAt, q.due(s))
	}
}

// restatesWindow says that a Retry-After only repeats the window's length, as
// some sliding limiters do. It binds the refused call, but not the others.
func (q *Quota) restatesWindow(s *stated.Sighting) bool {
	w := &q.Window
	return w.Longest > 0 && q.Standing == Live && s.RetryAfter >= w.Length-1 && s.RetryAfter <= w.Longest+1 &&
		(q.Renewal != AtReset || s.Reset+s.Precision <= s.RetryAfter)
}
