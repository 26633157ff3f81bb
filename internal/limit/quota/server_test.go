package quota_test

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// server decides a request that arrives at a time, and states its balance.
type server func(now float64) (accepted bool, reading limit.Reading)

// fixed is a window that opens with its first request, and states its reset late by skew.
func fixed(size, length, skew float64) server {
	used, end := 0.0, 0.0
	return func(now float64) (bool, limit.Reading) {
		if now >= end {
			used, end = 0, now+length
		}
		used++
		return used <= size, windowOf(size, max(0, size-used), limit.Seconds(math.Ceil(end-now+skew)), 1)
	}
}

func sliding(size int, length float64) server {
	var expiries []float64
	return func(now float64) (accepted bool, _ limit.Reading) {
		for len(expiries) > 0 && expiries[0] <= now {
			expiries = expiries[1:]
		}
		if accepted = len(expiries) < size; accepted {
			expiries = append(expiries, now+length)
		}
		return accepted, windowOf(float64(size), float64(size-len(expiries)), limit.Seconds(math.Ceil(expiries[0]-now)), 1)
	}
}

// fading is a window in which the last one counts for less and less.
func fading(size, length float64) server {
	used := map[float64]float64{}
	return func(now float64) (accepted bool, _ limit.Reading) {
		window, part := math.Modf(now / length)
		counted := used[window] + math.Ceil(used[window-1]*(1-part))
		if accepted = counted < size; accepted {
			used[window]++
			counted++
		}
		return accepted, windowOf(size, size-counted, limit.Seconds(math.Ceil((1-part)*length)), 1)
	}
}

// bucket loses others of its refill to a neighbour. state adds what else its readings say.
func bucket(size, perSecond, others float64, state func(r *limit.Reading, untilFull float64)) server {
	level, at := size, 0.0
	return func(now float64) (accepted bool, reading limit.Reading) {
		if level, at = min(size, level+(now-at)*(perSecond-others)), now; level >= 1 {
			level, accepted = level-1, true
		}
		reading = limit.Reading{Name: "q", Limit: size, Remaining: math.Floor(level)}
		state(&reading, (size-level)/perSecond)
		return accepted, reading
	}
}

func balanceOnly(*limit.Reading, float64) {}

// wholeSeconds cannot be told from a window's reset.
func wholeSeconds(r *limit.Reading, untilFull float64) {
	r.Reset, r.Precision = limit.Seconds(math.Ceil(untilFull)), 1
}

func exactly(r *limit.Reading, untilFull float64) {
	r.Reset, r.Precision, r.Refills = limit.Seconds(untilFull), 0.01, true
}

// run is a job of one request at a time, with a backlog behind it.
type run struct {
	*desk.Desk
	// onlyRefusalsState says that a success brings no reading, as for Noryo's reads.
	onlyRefusalsState bool
	took, refused     float64
}

const quickTrip = 0.004

func (r *run) play(calls int, serve server) *run {
	started := r.Now
	for calls > 0 {
		ticket := r.Send(desk.Backlog)
		accepted, reading := serve(float64(r.Now) + quickTrip/2)
		r.Now += quickTrip
		switch {
		case !accepted:
			r.refused++
			r.Observe(r.Now, ticket, limit.Outcome{Result: limit.Refused, Readings: []limit.Reading{reading}, RoundTrip: quickTrip, BindsScope: r.onlyRefusalsState})
			continue
		case r.onlyRefusalsState:
			r.Answer(ticket, limit.Charged)
		default:
			r.Answer(ticket, limit.Charged, reading)
		}
		calls--
	}
	r.took = float64(r.Now - started)
	return r
}

func play(calls int, serve server) *run {
	return (&run{Desk: desk.New(limit.Config{})}).play(calls, serve)
}
