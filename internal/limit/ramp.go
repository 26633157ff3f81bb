package limit

import "math"

// RampRule is a limit on how fast traffic may grow. Its rates are per second,
// and its steps per Period. A Floor of zero means no ramp.
type RampRule struct {
	Floor, Growth, MinStep, Fall, Burst, Period float64
	// Provisional marks a guess, which gives way to a limit that the server states.
	Provisional bool
}

const (
	// growthMargin is taken off the growth, not off the rate: 95% of the
	// allowance would never grow, since 0.95 x 1.05 < 1.
	growthMargin = 0.96
	steadyTime   = 30.0 // seconds of traffic below the limit that earn a burst
	burstMargin  = 0.8
	// An episode is the refusals of about one round trip.
	episodeTime                             = 0.25
	trimPerRefusal                          = 1.0
	trimPerEpisode                          = 0.1
	daringLoss, daringRecovery, leastDaring = 3.0, 0.02, 0.25
	slowestRamp                             = 1.0
)

// ramp follows the rule once a period, from what was really sent.
type ramp struct {
	pacer
	NextStep float64
	// Used counts the period's requests, less the tokens that it began with.
	Used    float64
	Refused float64
	Failed  float64 `json:",omitempty"`
	// Daring scales the growth down after refusals, and recovers slowly.
	Daring float64
	// Steady is how long traffic has flowed without reaching the rate.
	Steady float64
	// Earned is the burst that may be spent beyond the rate.
	Earned float64
	// Flowing is false from an empty period until the next request.
	Flowing   bool
	EpisodeAt float64
	TrimFloor float64
}

func newRamp(now float64, config *Config) *ramp {
	start := max(config.Ramp.Floor, config.StartRate)
	return &ramp{pacer: newPacer(now, start, 1, config.Slack), NextStep: now + config.Ramp.Period, Used: -1, Daring: 1, EpisodeAt: now - 1}
}

func (r *ramp) grown(rule *RampRule, perSecond float64) float64 {
	return perSecond + r.Daring*max(growthMargin*perSecond*rule.Growth, rule.MinStep)
}

func (r *ramp) advance(now float64, rule *RampRule) {
	if now < r.NextStep {
		return
	}
	r.step(rule)
	if now >= r.NextStep {
		idle := math.Floor((now-r.NextStep)/rule.Period) + 1
		r.rest(r.NextStep, idle, rule)
		r.NextStep += idle * rule.Period
		r.Steady, r.Earned, r.Flowing = 0, 0, false
	}
}

// rest lets periods with no traffic go by.
func (r *ramp) rest(now, periods float64, rule *RampRule) {
	r.setRate(now, max(min(r.rate()+periods*rule.MinStep, rule.Floor), r.rate()-periods*rule.Fall))
	r.Used = -r.Tokens.level(now)
}

func (r *ramp) step(rule *RampRule) {
	at, current := r.NextStep, r.rate()
	// Counting the tokens in hand keeps whole requests from rounding the growth away.
	level := r.Tokens.level(at)
	used := max(0, r.Used+level-r.Refused) / rule.Period
	if r.Failed > used*rule.Period/2 {
		// An outage: the server has seen little of what we sent.
		used = max(0, used-r.Failed/rule.Period)
	}
	next := max(min(max(rule.Floor, r.grown(rule, used)), r.grown(rule, current)), current-rule.Fall)
	r.Daring = min(1, r.Daring+daringRecovery)
	if r.Refused > 0 {
		r.Daring = max(leastDaring, r.Daring-min(0.1, daringLoss*r.Refused/(current*rule.Period)))
		next = clamp(r.grown(rule, used), current/2, r.grown(rule, current))
	}

	if used >= rule.Floor/10 && used < current*0.99 && r.Refused == 0 {
		r.Steady += rule.Period
	} else {
		r.Steady, r.Earned = 0, 0
	}
	if r.Steady >= steadyTime && rule.Burst > 0 {
		// The server's burst includes the second's regular traffic.
		r.Earned = max(0, burstMargin*max(rule.Burst, next)-next)
	}
	r.setRate(at, max(next, min(slowestRamp, rule.Floor)))
	r.Flowing = r.Flowing && used*rule.Period >= 1
	r.NextStep, r.Used, r.Refused, r.Failed = at+rule.Period, -level, 0, 0
}

func (r *ramp) supply(now float64) supply {
	s := r.pacer.supply(now)
	if r.Earned >= 1 {
		return supply{room: s.room + math.Floor(r.Earned)}
	}
	return s
}

func (r *ramp) spend(now, count float64, rule *RampRule) {
	if !r.Flowing {
		// Periods count from the first request, so that the first can be used whole.
		r.rest(now, 1-(r.NextStep-now)/rule.Period, rule)
		r.NextStep, r.Flowing = now+rule.Period, true
	}
	borrowed := clamp(math.Ceil(count-r.Tokens.level(now)-rounding), 0, math.Floor(r.Earned))
	r.Tokens.spend(now, count-borrowed)
	r.Used += count
	r.Earned -= borrowed
	if borrowed > 0 && r.Earned < 1 && r.Steady >= steadyTime {
		// With the burst gone, our steps must not come before the server's.
		r.Steady, r.NextStep = 0, now+rule.Period
	}
}

func (r *ramp) refund(now, count float64) {
	r.Tokens.add(now, count)
	r.Used -= count
}

// refuse trims the rate. Stopping would be a drop in traffic, and lose the ramp.
func (r *ramp) refuse(now float64, ticket Ticket, rule *RampRule) {
	r.Refused++
	r.Steady, r.Earned = 0, 0
	if ticket.At > r.EpisodeAt && now >= r.EpisodeAt+episodeTime {
		r.EpisodeAt, r.TrimFloor = now, r.rate()*(1-trimPerEpisode)
	}
	r.setRate(now, max(r.rate()-trimPerRefusal, min(r.TrimFloor, r.rate()), min(slowestRamp, rule.Floor)))
}

// forecast is how long the calls take if they use all the growth, up to a ceiling.
func (r *ramp) forecast(rule *RampRule, calls, ceiling float64) float64 {
	elapsed, perSecond := 0.0, r.rate()
	for range 100_000 {
		next := r.grown(rule, perSecond)
		if calls <= perSecond*rule.Period || perSecond >= ceiling || next == perSecond {
			break
		}
		calls -= perSecond * rule.Period
		elapsed, perSecond = elapsed+rule.Period, next
	}
	return elapsed + calls/min(perSecond, ceiling)
}
