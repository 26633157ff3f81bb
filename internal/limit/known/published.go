package known

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A published limit is one that a provider's manual gives and no header states:
// so many requests in a period. The manuals do not say how a period is counted,
// so the model keeps to the strictest way: no stretch of that length ever holds
// more. At 900 a minute, 900 may leave at once, and each frees its place a
// minute later, plus a margin for uneven travel times.

const (
	// The margin is the fastest round trip, within these shares of the period and
	// at most a second: one request seldom gains more than that on another.
	shortestGrace, longestGrace = 1.0 / 60, 0.1
	// batchShare merges the requests that leave close together, which bounds a
	// period's record to about 200 entries.
	batchShare = 0.005
)

// Published is the model of one such limit.
type Published struct {
	// Sent is the requests that still hold a place, the oldest first.
	Sent []Batch `json:",omitempty"`

	calls   float64
	period  limit.Seconds
	traffic *limit.Traffic
}

// Batch is some requests, and when their places are free again.
type Batch struct {
	FreeAt limit.Instant
	Count  float64
}

// With returns the record p, or a new one, under these figures. It returns nil if they set no limit.
func (p *Published) With(calls int, period limit.Seconds, traffic *limit.Traffic) *Published {
	if calls == 0 {
		return nil
	}
	return &Published{Sent: cmp.Or(p, &Published{}).Sent, calls: float64(calls), period: period, traffic: traffic}
}

func (p *Published) stretch() limit.Seconds {
	longest := min(longestGrace*p.period, 1)
	return p.period + limit.Clamp(cmp.Or(p.traffic.FastestTrip, longest), min(shortestGrace*p.period, longest), longest)
}

// free is the number of places in the period that are free now.
func (p *Published) free(now limit.Instant) float64 {
	for len(p.Sent) > 0 && p.Sent[0].FreeAt <= now {
		p.Sent = p.Sent[1:]
	}
	free := p.calls
	for _, batch := range p.Sent {
		free -= batch.Count
	}
	return free
}

// Supply implements limit.Model.
func (p *Published) Supply(now limit.Instant, _ limit.Demand) limit.Supply {
	if free := p.free(now); free >= 1 {
		return limit.Supply{Room: free}
	}
	return limit.ClosedUntil(now, p.Sent[0].FreeAt).By(limit.ByPublished)
}

// Spend implements limit.Model.
func (p *Published) Spend(now limit.Instant, count float64, _ limit.Demand) {
	freeAt := now.Add(p.stretch())
	if last := len(p.Sent) - 1; last >= 0 && p.Sent[last].FreeAt >= freeAt {
		p.Sent[last].Count += count
		return
	}
	p.Sent = append(p.Sent, Batch{freeAt.Add(batchShare * p.period), count})
}

// Refund implements limit.Model.
func (p *Published) Refund(_ limit.Instant, count float64, _ limit.Demand) {
	for last := len(p.Sent) - 1; last >= 0 && count > 0; last-- {
		taken := min(count, p.Sent[last].Count)
		p.Sent[last].Count -= taken
		if count -= taken; p.Sent[last].Count == 0 {
			p.Sent = p.Sent[:last]
		}
	}
}

// Outlook implements limit.Model. Places come free in the order in which they were taken, period after period.
func (p *Published) Outlook(now limit.Instant, calls float64) limit.Outlook {
	ahead := limit.Outlook{Rate: limit.RateOf(p.calls, p.stretch())}
	rounds := max(0, math.Ceil(calls/p.calls)-1)
	ahead.Takes = limit.Seconds(rounds) * p.stretch()
	lacking, lastRound := calls-rounds*p.calls-p.free(now), ahead.Takes
	for _, batch := range p.Sent {
		if lacking > 0 {
			ahead.Takes = lastRound + batch.FreeAt.Sub(now)
		}
		lacking, ahead.BusyUntil = lacking-batch.Count, batch.FreeAt
	}
	return ahead
}
