// Package known holds the limits whose figures are given in advance, by the
// user or by a provider's manual.
package known

import "github.com/evenpace-go/evenpace/internal/limit"

// A known rate is a token bucket whose figures the user gave. It lets the burst
// go, pauses once for a cushion, and then keeps to the rate. At 50 a second with
// a burst of 20, twenty requests leave at once, the next after 60 ms, and then
// one every 20 ms.

// Rate is the model of Config.Rate and Config.Burst.
type Rate struct {
	limit.Pacer
	Cushioned bool
}

// Spend implements limit.Model.
func (k *Rate) Spend(now limit.Instant, count float64, _ limit.Demand) {
	level := k.Tokens.Level(now)
	if level >= k.Burst-limit.Epsilon && now >= k.WantedUntil {
		k.Cushioned = false
	}
	k.Tokens.Spend(now, count)
	if !k.Cushioned && level-count < 1 {
		k.Cushioned = true
		k.Tokens.Spend(now, min(limit.Cushion.At(k.Rate()), (k.Burst-1)/2))
	}
}
