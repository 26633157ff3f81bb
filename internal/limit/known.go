package limit

// A known rate is a token bucket whose figures the user gave. It lets the burst
// go, pauses once for a cushion, and then keeps to the rate. At 50 a second with
// a burst of 20, twenty requests leave at once, the next after 60 ms, and then
// one every 20 ms.

// cushion is the pause after a known burst is spent. Without it the server's
// bucket would stay empty, and any request that overtook another be refused.
const cushion Seconds = 0.04

// KnownRate is the model of Config.Rate and Config.Burst.
type KnownRate struct {
	Pacer
	Cushioned bool
}

func (k *KnownRate) spend(now Instant, count float64, _ Demand) {
	level := k.Tokens.level(now)
	if level >= k.Burst-rounding && now >= k.WantedUntil {
		k.Cushioned = false
	}
	k.Tokens.spend(now, count)
	if !k.Cushioned && level-count < 1 {
		k.Cushioned = true
		k.Tokens.spend(now, min(cushion.at(k.rate()), (k.Burst-1)/2))
	}
}
