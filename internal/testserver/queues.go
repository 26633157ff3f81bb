package testserver

import (
	"slices"
	"time"
)

// Leaky is a Bucket that holds up to Queue more requests until their turn, and
// refuses only those beyond, as nginx's limit_req does without nodelay.
type Leaky struct {
	Bucket
	Queue int
}

type leakyBucket struct {
	tokenBucket
	queue int
}

func (l Leaky) start(now time.Time) limiter {
	return &leakyBucket{tokenBucket{Bucket: l.Bucket, at: now}, l.Queue}
}

func (b *leakyBucket) look(now time.Time, cost float64) decision {
	d := b.tokenBucket.look(now, cost)
	if !d.admitted {
		d.delay, d.wait = d.wait, max(0, d.wait-seconds(float64(b.queue)/b.PerSecond))
		d.admitted, d.soonest = d.wait == 0, d.wait
	}
	return d
}

func (b *leakyBucket) clone() limiter { c := *b; return &c }

// Backend has no limiter. It works on Slots requests at once, for Options.Work
// each, and the rest queue. Past Queue waiting requests the server refuses. After
// Timeout it answers 504, though the request keeps its place and is worked on. Zero is no bound.
type Backend struct {
	Slots, Queue int
	Timeout      time.Duration
}

type backlog struct {
	Backend
	// free is when each slot has done all that it was given, the soonest first, and starts when each waiting request begins.
	free, starts []time.Time
}

func (b Backend) start(now time.Time) limiter {
	return &backlog{Backend: b, free: slices.Repeat([]time.Time{now}, b.Slots)}
}

func (b *backlog) look(now time.Time, _ float64) decision {
	for len(b.starts) > 0 && !b.starts[0].After(now) {
		b.starts = b.starts[1:]
	}
	delay := max(0, b.free[0].Sub(now))
	return decision{now: now, admitted: b.Queue == 0 || len(b.starts) < b.Queue, limit: b.Slots, delay: delay, soonest: delay}
}

func (b *backlog) spend(now time.Time, c charge) {
	begins := now.Add(max(0, b.free[0].Sub(now)))
	b.starts, b.free[0] = append(b.starts, begins), begins.Add(c.work)
	slices.SortFunc(b.free, time.Time.Compare)
}

func (b *backlog) release(time.Time, charge) {}

func (b *backlog) resize(now time.Time, factor float64) {
	b.Slots = scaled(b.Slots, factor)
	b.free = append(slices.Repeat([]time.Time{now}, max(0, b.Slots-len(b.free))), b.free[max(0, len(b.free)-b.Slots):]...)
	slices.SortFunc(b.free, time.Time.Compare)
}

func (b *backlog) clone() limiter {
	return &backlog{b.Backend, slices.Clone(b.free), slices.Clone(b.starts)}
}
