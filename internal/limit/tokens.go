package limit

import (
	"encoding/json"
	"errors"
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	// grain is the number of rate.Limiter's whole tokens in one of ours.
	grain = 1000
	// Epsilon forgives the error of float arithmetic, which would otherwise
	// leave a waiter just short of a token when its timer fires.
	Epsilon = 1e-6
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
	held, owed := grains(Clamp(level, 0, depth)), grains(max(0, -level))
	// A limiter starts full and has no setter, so spend down to the level.
	size := max(held, owed)
	limiter := rate.NewLimiter(rate.Limit(perSecond*grain), size)
	limiter.ReserveN(instant(now), size-held)
	limiter.ReserveN(instant(now), owed)
	limiter.SetBurstAt(instant(now), grains(depth))
	return Tokens{limiter, now, perSecond, float64(grains(depth)) / grain}
}

// Rate is what it gains in a second.
func (t *Tokens) Rate() float64 { return t.perSecond }

// Depth is the most that it holds.
func (t *Tokens) Depth() float64 { return t.most }

// Level is what it holds at a moment.
func (t *Tokens) Level(now Instant) float64 { return t.limiter.TokensAt(instant(now)) / grain }

// Set replaces the level.
func (t *Tokens) Set(now Instant, level float64) { *t = NewTokens(now, t.Rate(), t.Depth(), level) }

// Add raises the level, up to the depth, or lowers it.
func (t *Tokens) Add(now Instant, count float64) { t.Set(now, t.Level(now)+count) }

// Spend takes tokens, and may run into debt.
func (t *Tokens) Spend(now Instant, count float64) {
	// Time that runs backwards would mint tokens.
	t.at = max(t.at, now)
	if !t.limiter.ReserveN(instant(t.at), grains(count)).OK() {
		t.Add(t.at, -count)
	}
}

// Reshape changes the rate and the depth from now on.
func (t *Tokens) Reshape(now Instant, perSecond, depth float64) {
	t.at, t.perSecond, t.most = max(t.at, now), perSecond, float64(grains(depth))/grain
	t.limiter.SetLimitAt(instant(t.at), rate.Limit(perSecond*grain))
	t.limiter.SetBurstAt(instant(t.at), grains(depth))
}

// Above is the supply of the tokens beyond a reserve.
func (t *Tokens) Above(now Instant, reserve float64) Supply {
	room := t.Level(now) - reserve + Epsilon
	if room >= 1 {
		return Supply{Room: room}
	}
	return Supply{Room: max(0, room), Wait: TimeFor(1+Epsilon-room, t.Rate())}
}

type storedTokens struct {
	At                 Instant
	Rate, Depth, Level float64
}

// MarshalJSON stores what NewTokens needs to make the same bucket again.
func (t Tokens) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedTokens{t.at, t.perSecond, t.most, t.Level(t.at)})
}

// UnmarshalJSON refuses a bucket that could never hold a token.
func (t *Tokens) UnmarshalJSON(data []byte) error {
	var s storedTokens
	if err := json.Unmarshal(data, &s); err != nil || s.Depth <= 0 || s.Rate < 0 {
		return errors.Join(errors.New("not a token bucket"), err)
	}
	*t = NewTokens(s.At, s.Rate, s.Depth, s.Level)
	return nil
}
