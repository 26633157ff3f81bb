package testserver

import (
	"math"
	"slices"
	"time"
)

// limiter is a server's own counter. A refusal leaves it unchanged.
type limiter interface {
	take(now time.Time) decision
	clone() limiter
}

type decision struct {
	now       time.Time
	admitted  bool
	limit     int
	remaining int
	rate      float64       // sustained requests a second
	wait      time.Duration // until the next request would be admitted
	reset     time.Duration // until the window ends or the bucket is full
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// Bucket is a token bucket's size and refill.
type Bucket struct {
	Capacity  int
	PerSecond float64
}

type tokenBucket struct {
	Bucket
	spent float64
	at    time.Time
}

func (b Bucket) start(now time.Time) limiter { return &tokenBucket{Bucket: b, at: now} }

func (b *tokenBucket) refill(now time.Time) {
	b.spent = max(0, b.spent-now.Sub(b.at).Seconds()*b.PerSecond)
	b.at = now
}

func (b *tokenBucket) take(now time.Time) decision {
	b.refill(now)
	admitted := float64(b.Capacity)-b.spent >= 1-1e-9
	if admitted {
		b.spent++
	}
	left := float64(b.Capacity) - b.spent
	return decision{
		now: now, admitted: admitted, limit: b.Capacity, remaining: max(0, int(left+1e-9)), rate: b.PerSecond,
		wait: seconds(max(0, 1-left) / b.PerSecond), reset: seconds(b.spent / b.PerSecond),
	}
}

func (b *tokenBucket) clone() limiter { c := *b; return &c }

// WindowKind is the way that a window counts.
type WindowKind int

// The kinds of window.
const (
	Aligned  WindowKind = iota // fixed, on the server's own schedule
	Anchored                   // fixed, opened by the first request
	Sliding                    // each request counts for one length
	Weighted                   // the previous window fades out over the current one
)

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

func (w Window) decide(now time.Time, admitted bool, used int, reset time.Duration) decision {
	return decision{
		now: now, admitted: admitted, limit: w.Limit, remaining: max(0, w.Limit-used),
		rate: float64(w.Limit) / w.Length.Seconds(), wait: reset, reset: reset,
	}
}

type countedWindow struct {
	Window
	end            time.Time
	used, previous int
}

func (w *countedWindow) take(now time.Time) decision {
	if w.Kind == Anchored && !now.Before(w.end) {
		w.end, w.used = now.Add(w.Length), 0
	}
	for !now.Before(w.end) {
		w.end, w.previous, w.used = w.end.Add(w.Length), w.used, 0
	}
	carried := 0
	if w.Kind == Weighted {
		carried = int(math.Round(float64(w.previous) * float64(w.end.Sub(now)) / float64(w.Length)))
	}
	admitted := w.used+carried < w.Limit
	if admitted {
		w.used++
	}
	return w.decide(now, admitted, w.used+carried, w.end.Sub(now))
}

func (w *countedWindow) clone() limiter { c := *w; return &c }

type slidingLog struct {
	Window
	expiries []time.Time
}

func (w *slidingLog) take(now time.Time) decision {
	for len(w.expiries) > 0 && !now.Before(w.expiries[0]) {
		w.expiries = w.expiries[1:]
	}
	admitted := len(w.expiries) < w.Limit
	if admitted {
		w.expiries = append(w.expiries, now.Add(w.Length))
	}
	return w.decide(now, admitted, len(w.expiries), w.expiries[0].Sub(now))
}

func (w *slidingLog) clone() limiter { return &slidingLog{w.Window, slices.Clone(w.expiries)} }
