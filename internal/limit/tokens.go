package limit

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	// grain is the number of rate.Limiter's whole tokens in one of ours.
	grain = 1000
	// rounding forgives the error of float arithmetic, which would otherwise
	// leave a waiter just short of a token when its timer fires.
	rounding = 1e-6
)

// Tokens is a rate.Limiter that holds fractions, can be set, and can be stored.
type Tokens struct {
	limiter *rate.Limiter
	at      Instant
	// perSecond and most mirror the limiter, whose getters each take a lock.
	perSecond, most float64
}

func instant(now Instant) time.Time { return time.Unix(0, int64(now*1e9)) }

func grains(count float64) int { return int(math.Round(min(count*grain, math.MaxInt/2))) }

// NewTokens returns a bucket that holds level at that moment. A level below zero is a debt.
func NewTokens(now Instant, perSecond, depth, level float64) Tokens {
	held, owed := grains(clamp(level, 0, depth)), grains(max(0, -level))
	// A limiter starts full and has no setter, so spend down to the level.
	size := max(held, owed)
	limiter := rate.NewLimiter(rate.Limit(perSecond*grain), size)
	limiter.ReserveN(instant(now), size-held)
	limiter.ReserveN(instant(now), owed)
	limiter.SetBurstAt(instant(now), grains(depth))
	return Tokens{limiter, now, perSecond, float64(grains(depth)) / grain}
}

func (t *Tokens) rate() float64  { return t.perSecond }
func (t *Tokens) depth() float64 { return t.most }

func (t *Tokens) level(now Instant) float64 { return t.limiter.TokensAt(instant(now)) / grain }

func (t *Tokens) set(now Instant, level float64) { *t = NewTokens(now, t.rate(), t.depth(), level) }

func (t *Tokens) add(now Instant, count float64) { t.set(now, t.level(now)+count) }

func (t *Tokens) spend(now Instant, count float64) {
	// Time that runs backwards would mint tokens.
	t.at = max(t.at, now)
	if !t.limiter.ReserveN(instant(t.at), grains(count)).OK() {
		t.add(t.at, -count)
	}
}

func (t *Tokens) reshape(now Instant, perSecond, depth float64) {
	t.at, t.perSecond, t.most = max(t.at, now), perSecond, float64(grains(depth))/grain
	t.limiter.SetLimitAt(instant(t.at), rate.Limit(perSecond*grain))
	t.limiter.SetBurstAt(instant(t.at), grains(depth))
}

// above is the supply of the tokens beyond a reserve.
func (t *Tokens) above(now Instant, reserve float64) supply {
	room := t.level(now) - reserve + rounding
	if room >= 1 {
		return supply{room: room}
	}
	return supply{room: max(0, room), wait: timeFor(1+rounding-room, t.rate())}
}

// Figures returns what NewTokens needs to make the same bucket again.
func (t *Tokens) Figures() (at Instant, perSecond, depth, level float64) {
	return t.at, t.rate(), t.depth(), t.level(t.at)
}
