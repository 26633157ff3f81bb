package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Once refusals count, the server is taken to be shut. Single calls, the probes,
// then go ever further apart, and at the lengths that people give windows, until
// one is accepted. A stated wait is obeyed once two refusals name the same moment.
//
// With round trips of 60 ms, probes go after about 0.06, 0.12, 0.25, 0.5, 1, 2
// and 3 s. If the first refusal said 60 s and that last one says 57 s, nothing
// more goes until the minute is up.

const (
	// The gap between probes doubles, up to firstGap and gapShare of the closure's
	// age. It grows without end, so it outlasts a ban that each request extends.
	firstGap, gapShare limit.Seconds = 0.5, 0.25
	// agreement is how far apart two waits may end and name one moment, given whole seconds.
	agreement limit.Seconds = 1.2
	// A closure of longShut is a window's or a ban's. Waits asked that far apart can agree only by being true.
	longShut limit.Seconds = 2
	// leastSilence is the least time in which a probe that is not refused counts as accepted.
	leastSilence limit.Seconds = 0.25
	// downAfter that long with nothing but failures, the server is down and calls may go and fail.
	downAfter limit.Seconds = 10
)

// usualLengths are those that people give windows.
var usualLengths = []limit.Seconds{1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400}

// Closure is a spell in which the server is shut.
type Closure struct {
	// First is the refusal that led to it, Since the first with none accepted after it, and Last the latest.
	First, Since, Last Mark
	// Open is the other requests that were open at the start.
	Open float64 `json:",omitzero"`
	// ProbeAt is when the next probe may go, and Probed when one left that is not refused yet, or zero.
	ProbeAt, Probed limit.Instant `json:",omitzero"`
	// Probes counts those that were refused, and Call is the last refused call.
	Probes float64 `json:",omitzero"`
	Call   uint64  `json:",omitzero"`
	// Until is the end of a stated wait, first named at ToldAt, and Believed once it is named again.
	Until, ToldAt limit.Instant `json:",omitzero"`
	Believed      bool          `json:",omitzero"`
	// Failing says that there were only failures, and Expected that a window accounts for it.
	Failing, Expected bool `json:",omitzero"`
}

func (c *Closure) isProbe(ticket limit.Ticket) bool { return c.Probed > 0 && ticket.At >= c.Probed }

// silence is how long a probe must go unrefused to count as accepted. Its answer may take far longer.
func (l *Learner) silence() limit.Seconds {
	return max(leastSilence, 2*l.Feedback) + 2*l.config.Lag
}

func (l *Learner) shutSupply(now limit.Instant) limit.Supply {
	c := &l.Closure
	if c.Probed > 0 {
		return limit.ClosedUntil(now, c.Probed.Add(l.silence())).By(limit.ByPause)
	}
	available := limit.ClosedUntil(now, c.ProbeAt).By(limit.ByPause)
	switch available.Room = min(available.Room, 1); {
	case now >= c.ProbeAt || c.Probes == 0:
	case c.Until > now.Add(l.config.WaitLimit):
		available.Reopens = c.Until
	case c.ProbeAt > c.Since.At.Add(l.config.WaitLimit) && c.Until < now:
		available.Reopens = c.ProbeAt
	}
	return available
}

// stayShut takes a refusal during a closure.
func (l *Learner) stayShut(now limit.Instant, refused Mark, ticket limit.Ticket, outcome limit.Outcome) {
	c := &l.Closure
	if c.isProbe(ticket) {
		if c.Probed, c.Probes = 0, c.Probes+1; c.Probes <= few && !c.Expected {
			l.Retreat.Refused++
		}
	} else if refused.Passed > c.Last.Passed+1 {
		c.Since = refused
	}
	if refused.At >= c.Last.At {
		c.Last = refused
	} else {
		// It was overtaken, and counted as passed.
		c.Last.Passed--
	}
	if c.Failing = c.Failing && outcome.Failed; c.Failing && now > c.Since.At.Add(downAfter) {
		l.State, l.Closure = Down, Closure{}
		return
	}
	c.hear(now, outcome.RetryAfter)
	// One call that is refused again and again shows nothing of the others, and its own backoff spaces it.
	if c.ProbeAt = now; ticket.Demand.Call == 0 || ticket.Demand.Call != c.Call {
		c.ProbeAt = l.nextProbe(now)
	}
	c.Call = ticket.Demand.Call
}

func (c *Closure) hear(now limit.Instant, wait limit.Seconds) {
	switch until := now.Add(wait); {
	case wait == 0:
	case c.Until > now && math.Abs(float64(until.Sub(c.Until))) <= float64(agreement):
		c.Until, c.Believed = min(c.Until, until), c.Believed || now > c.ToldAt.Add(longShut)
	default:
		c.Until, c.ToldAt, c.Believed = until, now, false
	}
}

func (l *Learner) nextProbe(now limit.Instant) limit.Instant {
	c := &l.Closure
	last, w := c.Last.At, l.blamed(c.Last.At)
	if at, known := l.expectedOpening(now, w); known {
		return at
	}
	age := last.Sub(c.Since.At)
	gap := max(min(age, firstGap+gapShare*age), min(longShut, limit.TimeFor(1, l.sending())), l.Feedback+l.config.Lag)
	if c.Probes > 0 && c.Until > now.Add(longShut) {
		// The wait is most often true, and only needs checking.
		gap = max(gap, longShut)
	}
	next, soonest := last.Add(gap), last.Add(gapShare*gap)
	switch {
	case c.Believed && c.Until > now && c.Until <= now.Add(l.config.WaitLimit):
		next, soonest = c.Until, max(soonest, c.Until.Add(-agreement))
	case age > longShut && !c.Expected && l.LastGap > gap:
		// Each probe may restart a ban, so leave the gap that worked last time.
		return last.Add(l.LastGap)
	}
	for _, length := range usualLengths {
		// The extra time allows for requests that overtake each other.
		if at := w.Start.At.Add(length + l.Feedback + min(l.Feedback, margin*length)); at > soonest {
			return min(next, at)
		}
	}
	return next
}

// reopen ends a closure whose probe was accepted, and draws the conclusion.
func (l *Learner) reopen(now limit.Instant) {
	c := l.Closure
	l.State, l.Closure, l.CutAt, l.Notes.suspicion = Open, Closure{}, c.Probed, suspicion{}
	opened, w := Mark{c.Probed, l.Passed - 1}, l.blamed(c.Last.At)
	calls, shut := opened.since(l.Span).Calls, c.shutUntil().Sub(c.Since.At)
	long := shut >= longShut && shut.At(l.sending()) > few && (calls >= few || l.Pacer == nil)
	if !l.Emptied && l.Measured.Calls > 0 && calls > few*(l.Pacer.Burst+few) {
		// So long after a rest, what the server had saved is a small part, and known.
		l.Span.Passed, l.Emptied = l.Span.Passed+l.Pacer.Burst, true
	}
	span, saved := opened, 0.0
	switch {
	case c.Expected && w.testsCount() && c.Probes == 0 && opened.At < w.due():
		w.Lifted, span = true, l.Span
	case c.Expected:
		l.endRound(w, &c, opened)
	case long:
		l.endLong(w, &c, opened, calls)
	case l.Emptied && l.Pacer != nil:
		l.measureRate(&c)
		span, saved = c.Last, now.Sub(c.Last.At).At(l.Rate.value())-(l.Passed-c.Last.Passed)
	default:
		l.measureBurst(&c, opened)
		span = c.Last
	}
	if l.Span, l.Emptied, l.LastSend = span, true, opened.At; l.Rate.Level > 0 {
		l.pace(now)
		l.Pacer.Tokens.Set(now, saved)
	}
	if !c.Expected {
		l.Lenient = l.Lenient || shut < longShut
		l.reviewRetreat(now)
	}
}

// shutUntil is the latest moment at which the server is known to have been shut, or said to with nothing to gainsay it.
func (c *Closure) shutUntil() limit.Instant {
	if c.Probed < c.Until.Add(-agreement) {
		return c.Last.At
	}
	return max(c.Last.At, min(c.Until, c.Probed))
}
