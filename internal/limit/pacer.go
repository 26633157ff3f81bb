package limit

// A pacer spaces requests evenly: at 10 a second with a burst of 1, one leaves
// every 100 ms. It is a token bucket, and most other models hold one.
//
// Timers fire late. So while a request is waiting, the pacer keeps Slack
// seconds of tokens beyond its burst, and the late waiter loses nothing.

// lateness is how long after a token was due its waiter may still catch up.
const lateness Seconds = 0.1

// Pacer is a token bucket at a rate that can change.
type Pacer struct {
	Tokens      Tokens
	Burst       float64
	Slack       Seconds
	WantedUntil Instant
}

func newPacer(now Instant, perSecond, burst float64, slack Seconds) Pacer {
	return Pacer{Tokens: NewTokens(now, perSecond, burst, burst), Burst: burst, Slack: slack}
}

func (p *Pacer) rate() float64 { return p.Tokens.rate() }

func (p *Pacer) setRate(now Instant, perSecond float64) {
	depth := p.Burst
	if now < p.WantedUntil {
		depth = max(depth, 1+p.Slack.at(perSecond))
	}
	if perSecond != p.rate() || grains(depth) != grains(p.Tokens.depth()) {
		p.Tokens.reshape(now, perSecond, depth)
	}
}

func (p *Pacer) supply(now Instant, _ Demand) supply {
	p.setRate(now, p.rate())
	return p.Tokens.above(now, 0).by(ByRate)
}

func (p *Pacer) spend(now Instant, count float64, _ Demand) { p.Tokens.spend(now, count) }

func (p *Pacer) refund(now Instant, count float64, _ Demand) { p.Tokens.add(now, count) }

func (p *Pacer) outlook(now Instant, calls float64) outlook {
	level := p.Tokens.level(now)
	return outlook{rate: p.rate(), takes: timeFor(calls-level, p.rate()), busyUntil: now.Add(timeFor(p.Burst-level, p.rate()))}
}

// pacing is how a Set finds the models that hold a pacer.
func (p *Pacer) pacing() *Pacer { return p }

// wanted notes that a request is waiting for the next token.
func (p *Pacer) wanted(now Instant) {
	if s := p.Tokens.above(now, 0); s.wait > 0 {
		p.WantedUntil = now.Add(s.wait + p.Slack + lateness)
		p.setRate(now, p.rate())
	}
}
