package testserver

import (
	"math"
	"slices"
	"time"
)

// WindowKind is the way that a window counts.
type WindowKind int

// The kinds of window.
const (
	Aligned  WindowKind = iota // fixed, on the server's own schedule
	Anchored                   // fixed, opened by the first request
	Sliding                    // each request counts for one length
	Weighted                   // the previous window fades out over the current one
)

func (k WindowKind) String() string {
	return [...]string{"aligned", "anchored", "sliding", "weighted"}[k]
}

// Window is a count of requests allowed in a length of time.
type Window struct {
	Limit  int
	Length time.Duration
	Kind   WindowKind
	// Phase is how far into a window the server is when it starts.
	Phase time.Duration
}

func (w Window) start(now time.Time) limiter {
	switch w.Kind {
	case Sliding:
		return &slidingLog{Window: w}
	case Anchored:
		return &countedWindow{Window: w}
	default:
		return &countedWindow{Window: w, end: now.Add(w.Length - w.Phase)}
	}
}

func (w *Window) decide(now time.Time, cost float64, used int, reset time.Duration) decision {
	return decision{
		now: now, admitted: used+int(cost) <= w.Limit, limit: w.Limit, remaining: max(0, w.Limit-used),
		rate: float64(w.Limit) / w.Length.Seconds(), length: w.Length, wait: reset, reset: reset, soonest: reset,
	}
}

func (w *Window) release(time.Time, charge)          {}
func (w *Window) resize(_ time.Time, factor float64) { w.Limit = scaled(w.Limit, factor) }

type countedWindow struct {
	Window
	end            time.Time
	used, previous int
}

func (w *countedWindow) look(now time.Time, cost float64) decision {
	if w.Kind == Anchored && !now.Before(w.end) {
		return w.decide(now, cost, 0, w.Length)
	}
	w.roll(now)
	left := w.end.Sub(now)
	if w.Kind != Weighted {
		return w.decide(now, cost, w.used, left)
	}
	carried := int(math.Round(float64(w.previous) * float64(left) / float64(w.Length)))
	d := w.decide(now, cost, w.used+carried, left)
	// A small part of the time in which one request fades.
	d.soonest = min(left, w.Length/time.Duration(4*max(w.previous, w.Limit)))
	return d
}

func (w *countedWindow) roll(now time.Time) {
	if w.Kind == Anchored && !now.Before(w.end) {
		w.end, w.used = now.Add(w.Length), 0
	}
	for !now.Before(w.end) {
		w.end, w.previous, w.used = w.end.Add(w.Length), w.used, 0
	}
}

func (w *countedWindow) spend(now time.Time, c charge) { w.roll(now); w.used += int(c.cost) }

func (w *countedWindow) clone() limiter { c := *w; return &c }

type slidingLog struct {
	Window
	expiries []time.Time
}

func (w *slidingLog) look(now time.Time, cost float64) decision {
	for len(w.expiries) > 0 && !now.Before(w.expiries[0]) {
		w.expiries = w.expiries[1:]
	}
	used := len(w.expiries)
	if used == 0 {
		return w.decide(now, cost, 0, w.Length)
	}
	mustExpire := min(max(1, used+int(cost)-w.Limit), used)
	return w.decide(now, cost, used, w.expiries[mustExpire-1].Sub(now))
}

func (w *slidingLog) spend(now time.Time, c charge) {
	for range int(c.cost) {
		w.expiries = append(w.expiries, now.Add(w.Length))
	}
}

func (w *slidingLog) clone() limiter { return &slidingLog{w.Window, slices.Clone(w.expiries)} }
