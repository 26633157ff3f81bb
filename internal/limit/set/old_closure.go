package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

// A closure is a spell in which the server refuses everything. One refusal
// never shows that, whatever wait it asks for: the fault may be that call's.
// Several calls in a row do. Requests then go one at a time, ever further
// apart, until one is accepted.
//
// If the refusals ask for a wait, two or three probes check it, and the rest of
// it is obeyed. Told to wait 60 s, the client probes after 0.25 s and 3.3 s. If
// that last refusal asks for 57 s, nothing more is sent until the minute is up.

const (
	// blindRun refusals in a row show a closure. Stated waits need one fewer.
	blindRun = 3
	// chanceOfRun is how often noise may pass for a closure.
	chanceOfRun = 0.002
	// Two waits end at the same time if they differ by no more than agreement,
	// which allows for whole seconds. That tells something only if they were
	// asked for twice as far apart.
	agreement Seconds = 1.2
	// checkedShare of a stated wait may be spent on checking it. Later probes
	// would gain little, and might prolong a ban.
	checkedShare = 1.0 / 3
	// A probe counts as accepted once it has gone unrefused for silentTrips of a
	// refusal's round trip, and leastSilence. Its answer may take far longer.
	silentTrips          = 4
	leastSilence Seconds = 1
	// overloadGap is the most between probes of a server that answers 503,
	// which is more often down than banning us.
	overloadGap Seconds = 1
)

// checks are the ages at which a stated wait is checked.
var checks = []Seconds{0.25, 3.3, 15.2, 60.3, 305}

// Run is the latest refusals that came one after another.
type Run struct {
	// From is the tally before the first, and Open the requests that were open then.
	From Tally
	Open float64
	// Count leaves out a call's refusal that follows its own. Call is the latest one.
	Count float64
	Call  uint64
	// Last is the number of the last refused request, and LastAt when it left.
	Last   float64
	LastAt Instant
	// Length counts every refusal.
	Length float64
}

// extend adds a refusal, and says whether it began a new run.
func (r *Run) extend(before Tally, ticket Ticket) (began bool) {
	// Responses overtake each other, so a run may have holes for a moment.
	span := max(r.Last, ticket.Number) - min(r.From.Sent, ticket.Number)
	if began = r.Length == 0 || span > 2*r.Length+1; began {
		*r = Run{From: before, Open: ticket.Open}
	}
	if ticket.Demand.Call == 0 || ticket.Demand.Call != r.Call {
		r.Count++
	}
	r.Length, r.Call, r.Open = r.Length+1, ticket.Demand.Call, min(r.Open, ticket.Open)
	r.Last, r.LastAt = max(r.Last, ticket.Number), max(r.LastAt, ticket.At)
	return began
}

// shut says whether the run is too long for chance.
func (r *Run) shut(noise float64, stated bool) bool {
	needed := float64(blindRun)
	if noise > 0 {
		needed = max(needed, 1+math.Ceil(math.Log(chanceOfRun)/math.Log(noise)))
	} else if stated {
		needed--
	}
	return r.Count >= needed && r.Last-r.From.Sent < r.Length+r.Length/4
}

// Closure is the state of a server that is shut.
type Closure struct {
	Since Instant
	// ProbeAt is when the next request may go.
	ProbeAt Instant
	// Unanswered is when a request left that has not been refused since, or zero.
	Unanswered Instant
	// Until is the end of the latest stated wait, which was first asked for at
	// StatedAt. Both are zero if the server names no time.
	Until, StatedAt Instant
	// Believed says that Until needs no more checking.
	Believed bool
	// Overloaded says that the refusals are bare 503s.
	Overloaded bool
}

// refuse notes a refusal that arrived now.
func (c *Closure) refuse(now Instant, wait Seconds, outcome Outcome) {
	c.Overloaded = outcome.Overloaded
	until := now.Add(wait)
	switch {
	case wait == 0:
	case c.Until > 0 && math.Abs(float64(until.Sub(c.Until))) <= float64(agreement):
		c.Until, c.Believed = max(c.Until, until), c.Believed || now > c.StatedAt.Add(2*agreement)
	default:
		c.Until, c.StatedAt, c.Believed = until, now, false
	}
	c.Believed = c.Believed || wait > 0 && outcome.BindsScope
}

// schedule sets the time of the next probe. known is how long the last closure lasted.
func (c *Closure) schedule(now Instant, known, waitLimit Seconds) {
	age := now.Sub(c.Since)
	next := c.Since.Add(NextRung(Rungs, age))
	switch left := c.Until.Sub(now); {
	case c.Overloaded:
		next = min(next, now.Add(overloadGap))
	case left > waitLimit:
		// However sure it seems, an absurd wait must not wedge the scope.
		next = c.Since.Add(NextRung(checks, age))
	case left > 0:
		if next = c.Since.Add(NextRung(checks, age)); c.Believed || next.Sub(c.Since) > max(checks[1], left*checkedShare) {
			next = c.Until
		}
		next = min(next, c.Until)
	case age >= costlyClosure && age < known:
		// Every probe may restart a ban, so leave the gap that worked last time.
		next = now.Add(known)
	}
	c.ProbeAt = next
}

// reopens is when a server that is shut past the wait limit may open, or else zero.
func (c *Closure) reopens(now Instant, waitLimit Seconds) Instant {
	switch {
	case now >= c.ProbeAt || c.Unanswered > 0:
		return 0
	case c.Until > now.Add(waitLimit):
		return c.Until
	case c.ProbeAt > c.Since.Add(waitLimit) && c.Until < now:
		return c.ProbeAt
	}
	return 0
}
