package limit

// lateness is how long after a token was due its waiter may still catch up.
const lateness = 0.1

// pacer spaces requests evenly. Timers fire late, so while someone is waiting
// it keeps Slack seconds of tokens beyond its burst.
type pacer struct {
	Tokens       tokens
	Burst, Slack float64
	WantedUntil  float64
}

func newPacer(now, perSecond, burst, slack float64) pacer {
	return pacer{Tokens: newTokens(now, perSecond, burst, burst), Burst: burst, Slack: slack}
}

func (p *pacer) rate() float64 { return p.Tokens.rate() }

func (p *pacer) setRate(now, perSecond float64) {
	depth := p.Burst
	if now < p.WantedUntil {
		depth = max(depth, 1+perSecond*p.Slack)
	}
	if perSecond != p.rate() || grains(depth) != grains(p.Tokens.depth()) {
		p.Tokens.reshape(now, perSecond, depth)
	}
}

func (p *pacer) supply(now float64) supply {
	p.setRate(now, p.rate())
	return p.Tokens.above(now, 0)
}

// wanted notes that a request is waiting for the next token.
func (p *pacer) wanted(now float64) {
	if s := p.Tokens.above(now, 0); s.wait > 0 {
		p.WantedUntil = now + s.wait + p.Slack + lateness
		p.setRate(now, p.rate())
	}
}

// cushion is the pause after a known burst is spent. Without it the server's
// bucket would stay empty, and any request that overtook another be refused.
const cushion = 0.04

// knownRate is a token bucket whose figures the user gave.
type knownRate struct {
	pacer
	Cushioned bool
}

func (k *knownRate) spend(now, count float64) {
	level := k.Tokens.level(now)
	if level >= k.Burst-rounding && now >= k.WantedUntil {
		k.Cushioned = false
	}
	k.Tokens.spend(now, count)
	if !k.Cushioned && level-count < 1 {
		k.Cushioned = true
		k.Tokens.spend(now, min(cushion*k.rate(), (k.Burst-1)/2))
	}
}
