// Package ramp follows a limit on growth.
//
// A ramp limits how fast traffic grows, not how much there is. Once a period
// the rate steps up from what was really sent, or falls if less was. We follow
// the server's own rule, and take a little less of each step than it gives.
//
// Say the rule is Kard's: at least 100 a second, and 5% or 10 more each second.
// A backlog goes at 100, 110, 120 and so on, and from about 210 gains 4.8% a
// second. If it stops at 400, the rate is 300 ten seconds later.
package ramp

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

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
	steadyTime                              limit.Seconds = 30
	burstMargin, steadyFloor, steadyCeiling               = 0.8, 0.1, 0.99
	// An episode is the refusals of about one round trip. Each takes
	// trimPerRefusal off the rate, up to trimPerEpisode of it.
	episodeTime                    limit.Seconds = 0.25
	trimPerRefusal, trimPerEpisode               = 1.0, 0.1
	// longFall steps down in a row are a lull, and no accident of counting.
	longFall = 3
	// slowestRamp keeps some requests going, from which to grow again.
	slowestRamp = 1.0
	// Until the first response, a guess opens at most blindOpen requests, the
	// lowest cap that providers commonly punish, for at most blindTime.
	blindOpen, blindTime = 100, limit.Seconds(10)
	// Past warilyOpen it goes at half its rate, which halves the refusals if a small limit lies ahead.
	warilyOpen = 32
	// testBurst is let go at the first stated balance. A bucket that refills faster
	// than the ramp would otherwise always read the same, like a nonsense header.
	testBurst = 5
	// forecastPeriods bounds the work of a forecast.
	forecastPeriods = 100_000
)

// Ramp follows the rule once a period, from what was really sent.
type Ramp struct {
	limit.Pacer
	config  *limit.Config
	traffic *limit.Traffic

	NextStep limit.Instant
	// Used counts the period's requests, less the tokens that it began with.
	Used    float64
	Refused float64
	Failed  float64
	// Steady is how long traffic has flowed without reaching the rate.
	Steady limit.Seconds
	// Earned is the burst that may go without waiting for tokens.
	Earned float64
	// Busiest is the burst that a guess allows after a rest: the most sent in a period, up to the floor.
	Busiest float64 `json:",omitzero"`
	// Flowing is false from an empty period until the next request.
	Flowing bool
	// Falls counts the steps in a row that lowered the rate as far as they could.
	Falls     int `json:",omitzero"`
	EpisodeAt limit.Instant
	TrimFloor float64
	// BlindUntil is when a guess stops waiting for its first response. Heard says that one has come.
	BlindUntil limit.Instant `json:",omitzero"`
	// Tested says that the test burst has been let go.
	Heard, Tested bool
}

// New returns a ramp at its start. It needs Attach.
func New(now limit.Instant, config *limit.Config) *Ramp {
	start := max(config.Ramp.Floor, config.StartRate)
	return &Ramp{Pacer: limit.NewPacer(now, start, 1, config.Slack), NextStep: now.Add(config.Ramp.Period), Used: -1, EpisodeAt: now - 1}
}

// Attach gives a new or decoded ramp its rule, and the traffic that it reads.
func (r *Ramp) Attach(config *limit.Config, traffic *limit.Traffic) {
	r.config, r.traffic = config, traffic
}

// Test lets a small burst go, once.
func (r *Ramp) Test() {
	if !r.Tested {
		r.Tested, r.Earned = true, max(r.Earned, testBurst)
	}
}

// MoveTo sets the rate, or the floor if that is higher.
func (r *Ramp) MoveTo(now limit.Instant, perSecond float64) {
	r.advance(now)
	r.SetRate(now, max(perSecond, r.config.Ramp.Floor))
}

// Observe takes any outcome, before Refuse.
func (r *Ramp) Observe(now limit.Instant, outcome limit.Outcome) {
	r.advance(now)
	r.Heard = r.Heard || !outcome.Abandoned()
	if outcome.Failed {
		r.Failed++
	}
}

func (r *Ramp) grown(rule *limit.RampRule, perSecond float64) float64 {
	growth := perSecond * rule.Growth
	growth = min(growthMargin*growth, growth-miscountMargin*r.miscount(rule, perSecond))
	return perSecond + max(growth, rule.MinStep)
}

// miscount is the standard deviation of the rate that the server sees in a period.
// Travel that varies evenly adds a variance of a sixth of its width at each of the two ends.
func (r *Ramp) miscount(rule *limit.RampRule, perSecond float64) float64 {
	// A slow answer may be the server's work, so travel varies by at most the fastest trip.
	scatter := limit.Clamp(r.traffic.Trip-r.traffic.FastestTrip, 0, min(r.traffic.FastestTrip, limit.LongestJitter))
	return limit.RateOf(math.Sqrt(scatter.At(perSecond)/3), rule.Period)
}

func (r *Ramp) advance(now limit.Instant) {
	rule := &r.config.Ramp
	if now < r.NextStep {
		return
	}
	r.step(rule)
	if now >= r.NextStep {
		idle := math.Floor(float64(now.Sub(r.NextStep)/rule.Period)) + 1
		r.rest(r.NextStep, idle, rule)
		r.NextStep = r.NextStep.Add(limit.Seconds(idle) * rule.Period)
		r.Steady, r.Earned, r.Flowing = 0, 0, false
	}
	if !r.Flowing {
		r.Earned = r.Busiest
	}
}

// rest lets periods with no traffic go by.
func (r *Ramp) rest(now limit.Instant, periods float64, rule *limit.RampRule) {
	r.SetRate(now, max(min(r.Rate()+periods*rule.MinStep, rule.Floor), r.Rate()-periods*rule.Fall))
	r.Used = -r.Tokens.Level(now)
}

func (r *Ramp) step(rule *limit.RampRule) {
	at, current := r.NextStep, r.Rate()
	// Counting the tokens in hand keeps whole requests from rounding the growth away.
	level := r.Tokens.Level(at)
	used := limit.RateOf(max(0, r.Used+level-r.Refused), rule.Period)
	if r.Failed > rule.Period.At(used)/2 {
		// An outage: the server has seen little of what we sent.
		used = max(0, used-limit.RateOf(r.Failed, rule.Period))
	}
	if rule.Provisional && r.Heard {
		// The first of a burst goes on the pacer's own token.
		r.Busiest = max(r.Busiest, math.Round(rule.Period.At(min(used, rule.Floor)))-1)
	}
	next := max(min(max(rule.Floor, r.grown(rule, used)), r.grown(rule, current)), current-rule.Fall)
	switch {
	case next < current && next == current-rule.Fall:
		r.Falls++
	case next < current:
	case r.Falls >= longFall:
		// The server's period may have held the last of the lull, so it may grow one period after ours.
		next = current
		fallthrough
	default:
		r.Falls = 0
	}
	if r.Refused > 0 {
		next = limit.Clamp(r.grown(rule, used), current/2, r.grown(rule, current))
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
	r.SetRate(at, max(next, min(slowestRamp, rule.Floor)))
	r.Flowing = r.Flowing && rule.Period.At(used) >= 1
	r.NextStep, r.Used, r.Refused, r.Failed = at.Add(rule.Period), -level, 0, 0
}

// Supply implements limit.Model.
func (r *Ramp) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	r.advance(now)
	s := r.Pacer.Supply(now, demand).By(limit.ByRamp)
	if r.Earned >= 1 {
		s = limit.Supply{Room: s.Room + math.Floor(r.Earned)}
	}
	if r.config.Ramp.Provisional && !r.Heard && r.traffic.InFlight >= blindOpen {
		s = s.And(limit.ClosedUntil(now, r.BlindUntil).By(limit.ByOpen))
	}
	return s
}

// Spend implements limit.Model.
func (r *Ramp) Spend(now limit.Instant, count float64, _ limit.Demand) {
	rule := &r.config.Ramp
	if !r.Flowing {
		// Periods count from the first request, so that the first can be used whole.
		r.rest(now, 1-float64(r.NextStep.Sub(now)/rule.Period), rule)
		r.NextStep, r.Flowing, r.Falls = now.Add(rule.Period), true, 0
	}
	if !r.Heard && r.traffic.InFlight == 0 {
		r.BlindUntil = now.Add(blindTime)
	}
	borrowed := limit.Clamp(math.Ceil(count-r.Tokens.Level(now)-limit.Epsilon), 0, min(count, math.Floor(r.Earned)))
	if rule.Provisional && !r.Heard && r.traffic.InFlight >= warilyOpen {
		count *= 2
	}
	// Only a burst that steady traffic has earned is beyond the rate. Any other is paid for afterwards.
	if r.Tokens.Spend(now, count); r.Steady >= steadyTime && borrowed > 0 {
		r.Tokens.Add(now, borrowed)
	}
	r.Used += count
	r.Earned -= borrowed
	if borrowed > 0 && r.Earned < 1 && r.Steady >= steadyTime {
		// With the burst gone, our steps must not come before the server's.
		r.Steady, r.NextStep = 0, now.Add(rule.Period)
	}
}

// Refund implements limit.Model.
func (r *Ramp) Refund(now limit.Instant, count float64, _ limit.Demand) {
	r.advance(now)
	r.Tokens.Add(now, count)
	r.Used -= count
}

// Refuse trims the rate. Stopping would be a drop in traffic, and lose the ramp.
func (r *Ramp) Refuse(now limit.Instant, ticket limit.Ticket) {
	rule := &r.config.Ramp
	r.Refused++
	r.Steady, r.Earned = 0, 0
	if ticket.At > r.EpisodeAt && now >= r.EpisodeAt.Add(episodeTime) {
		r.EpisodeAt, r.TrimFloor = now, r.Rate()*(1-trimPerEpisode)
	}
	r.SetRate(now, max(r.Rate()-trimPerRefusal, min(r.TrimFloor, r.Rate()), min(slowestRamp, rule.Floor)))
}

// Outlook implements limit.Model.
func (r *Ramp) Outlook(now limit.Instant, calls float64) limit.Outlook {
	r.advance(now)
	ahead := r.Pacer.Outlook(now, calls)
	ahead.Takes = r.forecast(&r.config.Ramp, calls, cmp.Or(r.config.MaxRate, math.Inf(1)))
	return ahead
}

// forecast is how long the calls take if they use all the growth, up to a ceiling.
func (r *Ramp) forecast(rule *limit.RampRule, calls, ceiling float64) limit.Seconds {
	elapsed, perSecond := limit.Seconds(0), r.Rate()
	for range forecastPeriods {
		next := r.grown(rule, perSecond)
		if calls <= rule.Period.At(perSecond) || perSecond >= ceiling || next == perSecond {
			break
		}
		calls -= rule.Period.At(perSecond)
		elapsed, perSecond = elapsed+rule.Period, next
	}
	return elapsed + limit.TimeFor(calls, min(perSecond, ceiling))
}
