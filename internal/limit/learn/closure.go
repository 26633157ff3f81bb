package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Once refusals count, the server is taken to be shut. Single calls, the probes,
// then go ever further apart, and at the lengths that people give windows, until
// one is accepted. A stated wait is obeyed once two refusals name the same moment.

const (
	// The gap between probes is probeGrowth times the closure's age: where refusals count,
	// probes near the rate would keep the server shut. It is at most firstGap and gapShare
	// of the age, and grows without end, so it outlasts a ban that each request extends.
	probeGrowth                      = 4
	firstGap, gapShare limit.Seconds = 0.5, 0.25
	agreement          limit.Seconds = 1.2 // two waits that end that close name one moment, given whole seconds
	longShut           limit.Seconds = 2   // a closure that long is a window's or a ban's
	lasting            limit.Seconds = 10  // trouble that lasts so long is no passing refusal
)

// usualLengths are those that people give windows.
var usualLengths = []limit.Seconds{1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86400}

// Closure is a spell in which the server is shut.
type Closure struct {
	First, Since, Last Mark          // the refusal that led to it, the one that counted, and the latest
	Open               float64       // the other requests that were open at the start
	ProbeAt, Probed    limit.Instant // when the next probe may go, and when one left that is not refused yet, or zero
	Probes             float64       // those that were refused
	Call               uint64        // the last call that was
	Until, ToldAt      limit.Instant // the end of a stated wait, and when that was first named
	Believed           bool          // it was named again, long enough after for that to be no chance
	Failing, Expected  bool          // there were only failures; a window foretold it
}

func (c *Closure) isProbe(ticket limit.Ticket) bool { return c.Probed > 0 && ticket.At >= c.Probed }

// silentAt is when a probe that is not refused counts as accepted. Its answer may take far longer.
func (l *Learner) silentAt() limit.Instant {
	return l.Closure.Probed.Add(max(limit.LongestJitter, 2*l.Feedback) + 2*l.config.Lag)
}

func (l *Learner) shutSupply(now limit.Instant) limit.Supply {
	c := &l.Closure
	available := limit.ClosedUntil(now, c.ProbeAt)
	switch available.Room = min(available.Room, 1); {
	case c.Probed > 0:
		available = limit.ClosedUntil(now, l.silentAt())
	case now >= c.ProbeAt || c.Probes == 0:
	case c.Until > now.Add(l.config.WaitLimit):
		available.Reopens = c.Until
	case c.ProbeAt > c.Since.At.Add(l.config.WaitLimit) && c.Until < now:
		available.Reopens = c.ProbeAt
	}
	return available.By(limit.ByPause)
}

// stayShut takes a refusal during a closure.
func (l *Learner) stayShut(now limit.Instant, refused Mark, ticket limit.Ticket, outcome limit.Outcome) {
	c := &l.Closure
	if c.isProbe(ticket) {
		if c.Probed, c.Probes = 0, c.Probes+1; !c.Expected && c.Probes <= 2*few && l.contests(now, outcome) {
			return
		}
	}
	// One that was overtaken by the last had been counted as passed.
	if c.Last.Passed--; refused.At >= c.Last.At {
		c.Last = refused
	}
	if c.Failing = c.Failing && outcome.Failed; c.Failing && now > c.Since.At.Add(lasting) {
		l.State, l.Closure, l.Notes = Down, Closure{}, Notes{}
		return
	}
	if until := now.Add(outcome.RetryAfter); until > now && c.Until > now && math.Abs(float64(until-c.Until)) <= float64(agreement) {
		c.Until, c.Believed = min(c.Until, until), c.Believed || now > c.ToldAt.Add(longShut)
	} else if until > now {
		c.Until, c.ToldAt, c.Believed = until, now, false
	}
	// One call that is refused again and again shows nothing of the others, and its own backoff spaces it.
	if c.ProbeAt = now; ticket.Demand.Call == 0 || ticket.Demand.Call != c.Call {
		c.ProbeAt, c.Call = l.nextProbe(now), ticket.Demand.Call
	}
}

func (l *Learner) nextProbe(now limit.Instant) limit.Instant {
	c, start := &l.Closure, l.Window.Start.At
	last, age := c.Last.At, c.Last.At.Sub(c.Since.At)
	if c.Expected && last < l.Window.due() {
		return l.Window.nextTest(last, c.Probes == 0)
	} else if l.Window.overdue(last) {
		start = l.Began
	}
	grown := probeGrowth * age
	if l.traffic.InFlight > 0 {
		// An open request may be what keeps the server shut, and may end at any moment.
		grown = age
	}
	gap := max(min(grown, firstGap+gapShare*age), min(longShut, limit.TimeFor(1, l.sending())), l.Feedback+l.config.Lag)
	if (c.Probes > 0 || !l.Lenient) && c.Until > now.Add(longShut) {
		// The wait is most often true, and only needs checking.
		gap = max(gap, longShut)
	}
	next, soonest, leeway := last.Add(gap), last, gapShare*gap
	if c.Believed && c.Until > now && c.Until <= now.Add(l.config.WaitLimit) {
		next, soonest, leeway = c.Until, max(last, c.Until.Add(-agreement)), 0
	}
	// A probe is moved to a usual length, with time over for requests that overtake each other.
	for _, length := range usualLengths {
		if at := start.Add(length + l.Feedback + min(l.Feedback, margin*length)); at > soonest && at < next.Add(leeway) {
			next = at
			break
		}
	}
	if lastChance := c.Since.At.Add((1 - margin) * l.config.WaitLimit); lastChance > soonest {
		next = min(next, lastChance)
	}
	return next
}

// reopen ends a closure whose probe was accepted, and draws the conclusion.
func (l *Learner) reopen(now limit.Instant) {
	c, w := l.Closure, &l.Window
	l.State, l.Closure, l.CutAt, l.Notes = Open, Closure{}, c.Probed, Notes{}
	opened, shutUntil := Mark{c.Probed, l.Passed - 1}, c.Last.At
	if opened.At >= c.Until.Add(-agreement) {
		// Nothing has gainsaid the stated wait.
		shutUntil = max(shutUntil, min(c.Until, opened.At))
	}
	if !l.Emptied && l.Measured.Calls > 0 && opened.since(l.Span).Calls > few*(l.Pacer.Burst+few) {
		// So long after a rest, what the server had saved is a small part, and known.
		l.Span.Passed, l.Emptied = l.Span.Passed+l.Pacer.Burst, true
	}
	shut, span, saved := shutUntil.Sub(c.Since.At), opened, 0.0
	switch {
	case c.Expected && w.testsCount() && c.Probes == 0 && opened.At < w.due():
		w.Lifted, span = true, l.Span
	case c.Expected, shut >= longShut && shut.At(l.sending()) > few && (opened.since(w.Start).Calls >= few || w.Proven || !l.Emptied):
		if !c.Expected && !c.Failing && !l.Lenient {
			l.fearBan(&c, opened, shut)
		}
		if l.endRound(&c, opened, shutUntil); !c.Expected && l.Measured.Calls == 0 {
			// The server may have been gaining ever since it was last known to be shut.
			span.At = span.At.Add(-max(0, min(opened.At, c.ProbeAt).Sub(shutUntil)))
		}
	case l.Emptied && l.Pacer != nil:
		l.measureRate(&c)
		span, saved = c.Last, now.Sub(c.Last.At).At(l.Rate.value())-(l.Passed-c.Last.Passed)
		// The refused probes may have counted.
		saved -= limit.Clamp(saved, 0, c.Probes)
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
