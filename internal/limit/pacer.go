package limit

// A pacer spaces requests evenly: at 10 a second with a burst of 1, one leaves
// every 100 ms. It is a token bucket, and most other models hold one.
//
// Timers fire late. So while a request is waiting, the pacer keeps Slack
// seconds of tokens beyond its burst, and the late waiter loses nothing.

const (
	// lateness is how long after a token was due its waiter may still catch up.
	lateness Seconds = 0.1
	// Cushion is the pause after a burst. Without it the server's bucket would
	// stay empty, and any request that overtook another be refused.
	Cushion Seconds = 0.04
)

// Pacer is a token bucket at a rate that can change.
type Pacer struct {
	Tokens      Tokens
	Burst       float64
	Slack       Seconds `json:"-"`
	WantedUntil Instant
}

// NewPacer returns one that is full.
func NewPacer(now Instant, perSecond, burst float64, slack Seconds) Pacer {
	return Pacer{Tokens: NewTokens(now, perSecond, burst, burst), Burst: burst, Slack: slack}
}

// Rate is in requests a second.
func (p *Pacer) Rate() float64 { return p.Tokens.Rate() }

// SetRate changes the rate from now on.
func (p *Pacer) SetRate(now Instant, perSecond float64) {
	depth := p.Burst
	if now < p.WantedUntil {
		depth = max(depth, 1+p.Slack.At(perSecond))
	}
	if perSecond != p.Rate() || grains(depth) != grains(p.Tokens.Depth()) {
		p.Tokens.Reshape(now, perSecond, depth)
	}
}

// Supply implements Model.
func (p *Pacer) Supply(now Instant, demand Demand) Supply {
	p.SetRate(now, p.Rate())
	return p.available(now, demand).By(ByRate)
}

func (p *Pacer) available(now Instant, demand Demand) Supply {
	return p.Tokens.Above(now, min(demand.Spare(), (p.Tokens.Depth()-1)/2))
}

// Spend implements Model.
func (p *Pacer) Spend(now Instant, count float64, _ Demand) { p.Tokens.Spend(now, count) }

// Refund implements Model.
func (p *Pacer) Refund(now Instant, count float64, _ Demand) { p.Tokens.Add(now, count) }

// Outlook implements Model.
func (p *Pacer) Outlook(now Instant, calls float64) Outlook {
	level := p.Tokens.Level(now)
	return Outlook{Rate: p.Rate(), Takes: TimeFor(calls-level, p.Rate()), BusyUntil: now.Add(TimeFor(p.Burst-level, p.Rate()))}
}

// Pacing is how a set finds the models that hold a pacer.
func (p *Pacer) Pacing() *Pacer { return p }

// Wanted notes that a request is waiting for the next token.
func (p *Pacer) Wanted(now Instant, demand Demand) {
	if s := p.available(now, demand); s.Wait > 0 {
		p.Keep(now, s.Wait)
	}
}

// Keep saves what accrues for a request that will come for it after a wait.
func (p *Pacer) Keep(now Instant, wait Seconds) {
	p.WantedUntil = max(p.WantedUntil, now.Add(wait+p.Slack+lateness))
	p.SetRate(now, p.Rate())
}
