// Package chance draws the product's jitter, so that a simulation can replay it.
// It is not for anything that must be unique or secret.
package chance

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// simulations counts the callers of FollowClock that have not yet stopped.
var simulations atomic.Int32

// Float64 returns a number from 0 up to, but not including, 1.
func Float64() float64 {
	if simulations.Load() == 0 {
		return rand.Float64()
	}
	now := uint64(time.Now().UnixNano())
	return rand.New(rand.NewPCG(now, now)).Float64()
}

// UpTo returns a part of most, drawn evenly.
func UpTo(most time.Duration) time.Duration { return time.Duration(Float64() * float64(most)) }

// FollowClock makes every draw a function of the time, until stop is called.
// A simulation's seed sets its virtual clock, and so its jitter. A shared
// stream would not do: goroutines, and parallel tests, would race for its numbers.
func FollowClock() (stop func()) {
	simulations.Add(1)
	return func() { simulations.Add(-1) }
}
