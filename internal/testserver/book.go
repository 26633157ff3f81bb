package testserver

import (
	"slices"
	"time"
)

// claim is one limit that a request must fit.
type claim struct {
	// name is the kind of limit, and owner tells apart the counters of that kind.
	name, owner string
	start       func(time.Time) limiter
	charge
	// ban follows a refusal by this limit.
	ban Ban
	// countsRefusals charges a refused request too. With floored it stops at an empty balance.
	countsRefusals, floored bool
}

type counterName struct{ name, owner string }

// Change multiplies every limit, At that long after the server starts.
type Change struct {
	At     time.Duration
	Factor float64
}

// book holds a server's counters. The server and its ideal client each run one.
type book struct {
	started  time.Time
	counters map[counterName]limiter
	working  agenda[[]claim]
	changes  []Change
	factor   float64
}

func newBook(started time.Time, changes []Change) *book {
	return &book{started: started, counters: map[counterName]limiter{}, changes: changes, factor: 1}
}

func (b *book) counter(c *claim) limiter {
	name := counterName{c.name, c.owner}
	counter := b.counters[name]
	if counter == nil {
		counter = c.start(b.started)
		if b.factor != 1 {
			counter.resize(b.started, b.factor)
		}
		b.counters[name] = counter
	}
	return counter
}

// next is when a request's work ends or the limits change, counted from the start.
func (b *book) next() time.Duration {
	if len(b.changes) > 0 {
		return min(b.changes[0].At, b.working.next())
	}
	return b.working.next()
}

// advance plays, in order, what was due by now.
func (b *book) advance(now time.Time) {
	for elapsed := now.Sub(b.started); b.next() <= elapsed; {
		due := b.next()
		if b.working.next() == due {
			claims := b.working.pop()
			for i := range claims {
				b.counter(&claims[i]).release(b.started.Add(due), claims[i].charge)
			}
			continue
		}
		for _, counter := range b.counters {
			counter.resize(b.started.Add(due), b.changes[0].Factor)
		}
		b.factor, b.changes = b.factor*b.changes[0].Factor, b.changes[1:]
	}
}

// obstacle returns the claim that keeps a request out for longest, or nil if
// all fit. Then delay is how long the request would queue in the server.
func (b *book) obstacle(now time.Time, claims []claim) (worst *claim, soonest, delay time.Duration) {
	for i := range claims {
		d := b.counter(&claims[i]).look(now, claims[i].cost)
		if delay = max(delay, d.delay); !d.admitted && (worst == nil || d.soonest > soonest) {
			worst, soonest = &claims[i], d.soonest
		}
	}
	return worst, soonest, delay
}

func (b *book) admit(now time.Time, claims []claim, work time.Duration) {
	for i := range claims {
		counter, taken := b.counter(&claims[i]), claims[i].charge
		taken.work = work
		if counter.spend(now, taken); work == 0 {
			counter.release(now, taken)
		}
	}
	if work > 0 {
		b.working.add(now.Sub(b.started)+work, claims)
	}
}

func (b *book) refuse(now time.Time, claims []claim) {
	for i := range claims {
		c := &claims[i]
		if c.countsRefusals && (!c.floored || b.counter(c).look(now, c.cost).admitted) {
			b.counter(c).spend(now, charge{cost: c.cost})
		}
	}
}

// read returns the state of the obstacle, or else of the first claim.
func (b *book) read(now time.Time, claims []claim, obstacle *claim) (result decision) {
	var each []decision
	for i := range claims {
		d := b.counter(&claims[i]).look(now, claims[i].cost)
		d.name, d.admitted = claims[i].name, obstacle == nil
		if i == 0 || obstacle == &claims[i] {
			result = d
		}
		if len(claims) > 1 {
			each = append(each, d)
		}
	}
	result.each = each
	return result
}

func (b *book) clone() *book {
	c := *b
	c.working, c.counters = slices.Clone(b.working), make(map[counterName]limiter, len(b.counters))
	for name, counter := range b.counters {
		c.counters[name] = counter.clone()
	}
	return &c
}

// agenda holds things in the order that they are due.
type agenda[T []claim | struct{}] []appointment[T]

type appointment[T []claim | struct{}] struct {
	due  time.Duration
	what T
}

// add searches from the end, where most things belong.
func (a *agenda[T]) add(due time.Duration, what T) {
	i := len(*a)
	for i > 0 && (*a)[i-1].due > due {
		i--
	}
	*a = slices.Insert(*a, i, appointment[T]{due, what})
}

func (a *agenda[T]) next() time.Duration {
	if len(*a) == 0 {
		return never
	}
	return (*a)[0].due
}

func (a *agenda[T]) pop() T {
	what := (*a)[0].what
	*a = (*a)[1:]
	return what
}

const never = 100 * forever
