package limit

import (
	"cmp"
	"math"
)

// A published limit is one that a provider's manual gives and no header states:
// so many requests in a period. The manuals do not say
// how a period is counted, so the model keeps to the strictest way: no stretch
// of that length ever holds more. At 900 a minute, 900 may leave at once, and
// each frees its place a minute later, plus a margin for uneven travel times.

const (
	// The margin is the fastest round trip, within these shares of the period and
	// at most a second: one request seldom gains more than that on another.
	shortestGrace, longestGrace = 1.0 / 60, 0.1
	// batchShare merges the requests that leave close together, which bounds a
	// period's record to about 200 entries.
	batchShare = 0.005
)

// ByPublished is the cause of a wait for a published limit.
const ByPublished Cause = "published limit"

// PublishedRule holds the figures. Each may be zero.
type PublishedRule struct {
	// Calls may leave in any stretch of length Per.
	Calls int
	Per   Seconds
	// FirstAlone sends one request at a time until one is answered, where the
	// answer is sure to state a quota that may be small or spent.
	FirstAlone bool
}

// Published is the model of Config.Published.
type Published struct {
	// Sent is the requests that still hold a place, the oldest first.
	Sent []SentBatch
	// Answered says that the first answer has come.
	Answered bool
	// FastestTrip is the shortest round trip, or zero.
	FastestTrip Seconds

	rule    *PublishedRule
	traffic *Traffic
}

// SentBatch is some requests, and when their places are free again.
type SentBatch struct {
	FreeAt Instant
	Count  float64
}

// configurePublished keeps the record of a set that was stored.
func (s *Set) configurePublished(rule *PublishedRule) {
	if *rule == (PublishedRule{}) {
		s.Published = nil
		return
	}
	if s.Published == nil {
		s.Published = &Published{}
	}
	s.Published.rule, s.Published.traffic = rule, &s.Traffic
}

func (p *Published) observe(outcome Outcome) {
	if !outcome.Failed {
		p.Answered, p.FastestTrip = true, min(cmp.Or(p.FastestTrip, outcome.RoundTrip), outcome.RoundTrip)
	}
}

func (p *Published) stretch() Seconds {
	period := p.rule.Per
	return period + clamp(cmp.Or(p.FastestTrip, period), shortestGrace*period, min(longestGrace*period, 1))
}

// free is the number of places in the period that are free now.
func (p *Published) free(now Instant) float64 {
	for len(p.Sent) > 0 && p.Sent[0].FreeAt <= now {
		p.Sent = p.Sent[1:]
	}
	free := float64(p.rule.Calls)
	for _, batch := range p.Sent {
		free -= batch.Count
	}
	return free
}

func (p *Published) supply(now Instant, _ Demand) supply {
	total := unlimited
	if p.rule.FirstAlone && !p.Answered {
		total = openSupply(1, p.traffic.InFlight)
	}
	if p.rule.Calls == 0 {
		return total
	}
	if free := p.free(now); free >= 1 {
		return total.and(supply{room: free})
	}
	return total.and(closedUntil(now, p.Sent[0].FreeAt).by(ByPublished))
}

func (p *Published) spend(now Instant, count float64, _ Demand) {
	if p.rule.Calls == 0 {
		return
	}
	freeAt := now.Add(p.stretch())
	if last := len(p.Sent) - 1; last >= 0 && p.Sent[last].FreeAt >= freeAt {
		p.Sent[last].Count += count
		return
	}
	p.Sent = append(p.Sent, SentBatch{freeAt.Add(batchShare * p.rule.Per), count})
}

func (p *Published) refund(_ Instant, count float64, _ Demand) {
	for last := len(p.Sent) - 1; last >= 0 && count > 0; last-- {
		taken := min(count, p.Sent[last].Count)
		p.Sent[last].Count -= taken
		if count -= taken; p.Sent[last].Count == 0 {
			p.Sent = p.Sent[:last]
		}
	}
}

func (p *Published) outlook(now Instant, calls float64) outlook {
	if p.rule.Calls == 0 {
		return outlook{rate: math.Inf(1)}
	}
	rate := rateOf(float64(p.rule.Calls), p.stretch())
	ahead := outlook{rate: rate, takes: timeFor(max(0, calls-p.free(now)), rate)}
	if len(p.Sent) > 0 {
		ahead.busyUntil = p.Sent[len(p.Sent)-1].FreeAt
	}
	return ahead
}
