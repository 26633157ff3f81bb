package limit

import (
	"cmp"
	"math"
)

// A ramp limits how fast traffic grows, not how much there is. Once a period
// the rate steps up from what was really sent, or falls if less was. We follow
// the server's own rule, and take a little less of each step than it gives.
//
// Say the rule is Kard's: at least 100 a second, and 5% or 10 more each second.
// A backlog goes at 100, 110, 120 and so on, and from about 210 gains 4.8% a
// second. If it stops at 400, the rate is 300 ten seconds later.

// RampRule is a limit on how fast traffic may grow. Its rates are per second,
// and its steps per Period. A Floor of zero means no ramp.
type RampRule struct {
	Floor, Growth, MinStep, Fall, Burst float64
	Period                              Seconds
	// Provisional marks a guess, which gives way to a limit that the server states.
	Provisional bool
}

const (
	// growthMargin is taken off the growth, not off the rate: 95% of the
	// allowance would never grow, since 0.95 x 1.05 < 1.
	growthMargin = 0.96
	// Where times of travel vary, the server counts a little more than was sent in
	// one period and less in the next. It grows from the low counts and ignores
	// the high, so the margin is at least miscountMargin of the usual miscount. At
	// 0.25, one simulated job in ten is still refused.
	miscountMargin = 0.28
	// steadyTime of traffic below the rate earns burstMargin of the burst. Traffic
	// counts from steadyFloor of the floor up to steadyCeiling of the rate.
	steadyTime                              Seconds = 30
	burstMargin, steadyFloor, steadyCeiling         = 0.8, 0.1, 0.99
	// An episode is the refusals of about one round trip. Each takes
	// trimPerRefusal off the rate, up to trimPerEpisode of it.
	episodeTime                    Seconds = 0.25
	trimPerRefusal, trimPerEpisode         = 1.0, 0.1
	// Refusals show that the server grows more slowly than its rule. A period
	// takes growthLoss times their share off GrowthShare, up to mostGrowthLoss,
	// and gives growthRecovery back. leastGrowth keeps the ramp from stalling.
	growthLoss, mostGrowthLoss, growthRecovery, leastGrowth = 3.0, 0.1, 0.02, 0.25
	// slowestRamp keeps some requests going, from which to grow again.
	slowestRamp = 1.0
	// forecastPeriods bounds the work of a forecast.
	forecastPeriods = 100_000
)

// Ramp follows the rule once a period, from what was really sent.
type Ramp struct {
	Pacer
	config *Config
	flow   *Flow

	NextStep Instant
	// Used counts the period's requests, less the tokens that it began with.
	Used    float64
	Refused float64
	Failed  float64
	// GrowthShare scales the growth down after refusals, and recovers slowly.
	GrowthShare float64
	// Steady is how long traffic has flowed without reaching the rate.
	Steady Seconds
	// Earned is the burst that may be spent beyond the rate.
	Earned float64
	// Flowing is false from an empty period until the next request.
	Flowing   bool
	EpisodeAt Instant
	TrimFloor float64
}

func newRamp(now Instant, config *Config) *Ramp {
	start := max(config.Ramp.Floor, config.StartRate)
	return &Ramp{Pacer: newPacer(now, start, 1, config.Slack), NextStep: now.Add(config.Ramp.Period), Used: -1, GrowthShare: 1, EpisodeAt: now - 1}
}

func (r *Ramp) grown(rule *RampRule, perSecond float64) float64 {
	growth := perSecond * rule.Growth
	growth = min(growthMargin*growth, growth-miscountMargin*r.miscount(rule, perSecond))
	return perSecond + r.GrowthShare*max(growth, rule.MinStep)
}

// miscount is the standard deviation of the rate that the server sees in a period.
// Travel that varies evenly adds a variance of a sixth of its width at each of the two ends.
func (r *Ramp) miscount(rule *RampRule, perSecond float64) float64 {
	return rateOf(math.Sqrt(r.flow.scatter().at(perSecond)/3), rule.Period)
}

func (r *Ramp) advance(now Instant) {
	rule := &r.config.Ramp
	if now < r.NextStep {
		return
	}
	r.step(rule)
	if now >= r.NextStep {
		idle := math.Floor(float64(now.Sub(r.NextStep)/rule.Period)) + 1
		r.rest(r.NextStep, idle, rule)
		r.NextStep = r.NextStep.Add(Seconds(idle) * rule.Period)
		r.Steady, r.Earned, r.Flowing = 0, 0, false
	}
}

// rest lets periods with no traffic go by.
func (r *Ramp) rest(now Instant, periods float64, rule *RampRule) {
	r.setRate(now, max(min(r.rate()+periods*rule.MinStep, rule.Floor), r.rate()-periods*rule.Fall))
	r.Used = -r.Tokens.level(now)
}

func (r *Ramp) step(rule *RampRule) {
	at, current := r.NextStep, r.rate()
	// Counting the tokens in hand keeps whole requests from rounding the growth away.
	level := r.Tokens.level(at)
	used := rateOf(max(0, r.Used+level-r.Refused), rule.Period)
	if r.Failed > rule.Period.at(used)/2 {
		// An outage: the server has seen little of what we sent.
		used = max(0, used-rateOf(r.Failed, rule.Period))
	}
	next := max(min(max(rule.Floor, r.grown(rule, used)), r.grown(rule, current)), current-rule.Fall)
	r.GrowthShare = min(1, r.GrowthShare+growthRecovery)
	if r.Refused > 0 {
		r.GrowthShare = max(leastGrowth, r.GrowthShare-min(mostGrowthLoss, growthLoss*r.Refused/rule.Period.at(current)))
		next = clamp(r.grown(rule, used), current/2, r.grown(rule, current))
	}

	if used >= steadyFloor*rule.Floor && used < steadyCeiling*current && r.Refused == 0 {
		r.Steady += rule.Period
	} else {
		r.Steady, r.Earned = 0, 0
	}
	if r.Steady >= steadyTime && rule.Burst > 0 {
		// The server's burst includes the second's regular traffic.
		r.Earned = max(0, burstMargin*max(rule.Burst, next)-next)
	}
	r.setRate(at, max(next, min(slowestRamp, rule.Floor)))
	r.Flowing = r.Flowing && rule.Period.at(used) >= 1
	r.NextStep, r.Used, r.Refused, r.Failed = at.Add(rule.Period), -level, 0, 0
}

func (r *Ramp) supply(now Instant, demand Demand) supply {
	r.advance(now)
	s := r.Pacer.supply(now, demand)
	if r.Earned >= 1 {
		return supply{room: s.room + math.Floor(r.Earned)}
	}
	return s.by(ByRamp)
}

func (r *Ramp) spend(now Instant, count float64, _ Demand) {
	rule := &r.config.Ramp
	if !r.Flowing {
		// Periods count from the first request, so that the first can be used whole.
		r.rest(now, 1-float64(r.NextStep.Sub(now)/rule.Period), rule)
		r.NextStep, r.Flowing = now.Add(rule.Period), true
	}
	borrowed := clamp(math.Ceil(count-r.Tokens.level(now)-rounding), 0, math.Floor(r.Earned))
	r.Tokens.spend(now, count-borrowed)
	r.Used += count
	r.Earned -= borrowed
	if borrowed > 0 && r.Earned < 1 && r.Steady >= steadyTime {
		// With the burst gone, our steps must not come before the server's.
		r.Steady, r.NextStep = 0, now.Add(rule.Period)
	}
}

func (r *Ramp) refund(now Instant, count float64, _ Demand) {
	r.advance(now)
	r.Tokens.add(now, count)
	r.Used -= count
}

// refuse trims the rate. Stopping would be a drop in traffic, and lose the ramp.
func (r *Ramp) refuse(now Instant, ticket Ticket) {
	rule := &r.config.Ramp
	r.Refused++
	r.Steady, r.Earned = 0, 0
	if ticket.At > r.EpisodeAt && now >= r.EpisodeAt.Add(episodeTime) {
		r.EpisodeAt, r.TrimFloor = now, r.rate()*(1-trimPerEpisode)
	}
	r.setRate(now, max(r.rate()-trimPerRefusal, min(r.TrimFloor, r.rate()), min(slowestRamp, rule.Floor)))
}

func (r *Ramp) outlook(now Instant, calls float64) outlook {
	r.advance(now)
	ahead := r.Pacer.outlook(now, calls)
	ahead.takes = r.forecast(&r.config.Ramp, calls, cmp.Or(r.config.MaxRate, math.Inf(1)))
	return ahead
}

// forecast is how long the calls take if they use all the growth, up to a ceiling.
func (r *Ramp) forecast(rule *RampRule, calls, ceiling float64) Seconds {
	elapsed, perSecond := Seconds(0), r.rate()
	for range forecastPeriods {
		next := r.grown(rule, perSecond)
		if calls <= rule.Period.at(perSecond) || perSecond >= ceiling || next == perSecond {
			break
		}
		calls -= rule.Period.at(perSecond)
		elapsed, perSecond = elapsed+rule.Period, next
	}
	return elapsed + timeFor(calls, min(perSecond, ceiling))
}
