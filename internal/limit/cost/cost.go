// Package cost follows the quotas of which calls take differing amounts.
//
// A cost quota is a stated quota in tokens, points or bytes. It charges each
// call an estimate (price.go) as it leaves, and lets readings correct the
// balance (spending.go). A call goes when the balance covers its estimate and
// a reserve, or is full. So the largest call waits for a full quota and is then
// sent, and the server decides whether it can ever fit.
//
// Say the quota is 30,000 tokens, refills 500 a second, and has 4,000 left. The
// reserve is a tenth, 3,000. A call estimated at 2,000 waits 2 s.
package cost

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

const (
	// The reserve covers wrong estimates. It is a share of the quota, which each
	// refusal widens by half. It costs a bucket nothing in sustained speed, but
	// is lost anew in every window.
	bucketMargin, windowMargin, widestMargin, marginGrowth = 0.1, 0.03, 0.5, 1.5
	// givenMargin is the part of that reserve that a call needs whose cost was given.
	givenMargin = 0.25
	// productionTime is how long after its request an LLM's output is charged, on average and at most.
	productionTime limit.Seconds = 30
	// holdMemory is what is kept, at each reading, of the most that a call had to hold.
	holdMemory = 0.99
	// grain is the least amount that is counted.
	grain = 0.001
	// spareShare of a quota is the most that is left to more urgent calls.
	spareShare = 0.25
	// lengthError is how much longer a window may be than its resets have shown. Readings only bring its end forward.
	lengthError limit.Seconds = 1
	// usualPeriod is what a quota is granted for, where nothing says.
	usualPeriod limit.Seconds = 60
	// forgottenAfter successes in a row that do not name a quota, it is taken to be gone.
	forgottenAfter = 100
)

// Quota is our count of one quota in another unit than requests.
type Quota struct {
	Name  string
	Unit  limit.Unit
	Limit float64
	// Refills says that it is a bucket, and not a window.
	Refills bool
	stated.Trust
	Balance limit.Tokens
	Pricing Pricing
	// Sent is in weights, and is a guess until BornAt.
	Sent   stated.Spending
	BornAt limit.Instant

	// Length is a window's, and ResetAt its end.
	Length  limit.Seconds
	ResetAt limit.Instant
	// NewsAt is when the latest request left whose reading was used. Earlier ones bring no news.
	NewsAt limit.Instant
	// Margin is the reserve's share of the quota. It was last widened at WidenedAt.
	Margin    float64
	WidenedAt limit.Instant
	// Hold is about the most that a call has lately needed beyond its cost, to be admitted.
	Hold float64
	// Unnamed counts the successes in a row that did not state the quota.
	Unnamed int
}

func newQuota(s *stated.Sighting) *Quota {
	cost := s.Ticket.Demand.Cost
	q := &Quota{
		Name: s.Name, Unit: s.Unit, Margin: windowMargin, BornAt: s.Now, NewsAt: s.Now, WidenedAt: s.Now,
		Pricing: Pricing{Price: 1, Typical: cmp.Or(givenOf(cost, s.Unit), weightOf(cmp.Or(s.Traffic.MeanCost, cost), s.Unit), 1)},
		Balance: limit.NewTokens(s.Now, 0, 0, 0), ResetAt: s.Now.Add(s.Reset),
	}
	if s.Refills || s.Precision == 0 {
		q.Refills, q.Margin = true, bucketMargin
	}
	if s.Cost > 0 && givenOf(cost, s.Unit) == 0 {
		q.Pricing.Price = s.Cost / q.Pricing.Typical
	}
	q.reshape(s)
	q.Balance.Set(s.Now, max(0, s.Remaining-s.Traffic.InFlight*q.estimate(limit.Cost{})))
	q.Sent.Add(s.Now, s.Traffic.InFlight*q.Pricing.Typical)
	return q
}

func (q *Quota) estimate(cost limit.Cost) float64 {
	if cost == (limit.Cost{}) {
		return q.Pricing.Price * q.Pricing.Typical
	}
	return q.Pricing.Price * q.Pricing.weigh(cost, q.Unit)
}

func (q *Quota) reserve(cost limit.Cost) float64 {
	if givenOf(cost, q.Unit) > 0 {
		return givenMargin*q.Margin*q.Limit + q.Hold
	}
	return q.Margin*q.Limit + q.Hold
}

// Supply implements limit.Model.
func (q *Quota) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	return q.Admit(q.counted(now, demand))
}

func (q *Quota) counted(now limit.Instant, demand limit.Demand) limit.Supply {
	q.renew(now)
	each := q.estimate(demand.Cost)
	needed := each + q.reserve(demand.Cost) + min(demand.Spare()*q.estimate(limit.Cost{}), spareShare*q.Limit)
	spare := q.Balance.Level(now) + grain - min(needed, q.Limit)
	switch {
	case spare >= 0:
		return limit.Supply{Room: 1 + spare/each}
	case !q.Refills:
		return limit.ClosedUntil(now, q.ResetAt)
	}
	return limit.Supply{Wait: limit.TimeFor(grain-spare, q.Balance.Rate())}
}

func (q *Quota) renew(now limit.Instant) {
	if !q.Refills && now >= q.ResetAt {
		q.Balance.Set(now, q.Limit)
		q.ResetAt, q.NewsAt, q.Pricing.Older = now.Add(max(q.Length, 1)+lengthError), now, Baseline{}
	}
}

// Charge is a call's estimate, and its weight. No server can take more than the whole quota for one call.
func (q *Quota) Charge(cost limit.Cost) (amount, weight float64) {
	amount = min(q.estimate(cost), q.Limit)
	return amount, amount / q.Pricing.Price
}

// Spend implements limit.Model.
func (q *Quota) Spend(now limit.Instant, count float64, demand limit.Demand) {
	if q.Standing != stated.Live && q.Tries(q.counted(now, demand)) {
		q.TriedAt = now
	}
	amount, weight := q.Charge(demand.Cost)
	q.Balance.Add(now, -count*amount)
	q.Sent.Add(now, count*weight)
	q.Pricing.Note(weight)
}

// Refund implements limit.Model.
func (q *Quota) Refund(now limit.Instant, count float64, demand limit.Demand) {
	amount, weight := q.Charge(demand.Cost)
	q.Balance.Add(now, count*amount)
	q.Sent.TakeBack(count * weight)
}

// Status is our count of the quota.
func (q *Quota) Status(now limit.Instant) limit.QuotaStatus {
	return limit.QuotaStatus{Name: q.Name, Unit: q.Unit, Limit: q.Limit, Remaining: max(0, q.Balance.Level(now))}
}

// Outlook implements limit.Model.
func (q *Quota) Outlook(now limit.Instant, calls float64) limit.Outlook {
	if q.renew(now); q.Disproved {
		return limit.Clear
	}
	each, level := q.estimate(limit.Cost{}), q.Balance.Level(now)
	if !q.Refills {
		return stated.WindowOutlook(now, calls-level/each, q.Limit/each, max(q.Length, 1), q.ResetAt)
	}
	perSecond := q.Balance.Rate()
	return limit.Outlook{Rate: perSecond / each, Takes: limit.TimeFor(calls*each-level, perSecond), BusyUntil: now.Add(limit.TimeFor(q.Limit-level, perSecond))}
}

// reshape takes the quota's size and its renewal from a reading.
func (q *Quota) reshape(s *stated.Sighting) {
	q.Limit = cmp.Or(s.Limit, max(q.Limit, s.Remaining+q.estimate(s.Ticket.Demand.Cost)))
	q.Hold = min(max(q.Hold*holdMemory, s.Reserved-q.estimate(limit.Cost{}), s.Rounding/2), q.Limit)
	perSecond := 0.0
	if q.Refills {
		perSecond = cmp.Or(s.RefillRate(), q.Balance.Rate(), limit.RateOf(q.Limit, cmp.Or(s.Window, usualPeriod)))
	} else {
		q.Length = cmp.Or(s.Window, max(q.Length, min(s.Reset, limit.LongestReset)))
		q.ResetAt = min(q.ResetAt, s.Now.Add(min(s.Reset, limit.LongestReset)))
		if s.Ticket.At.Add(s.Reset-s.Precision) > q.ResetAt || s.Refused && s.Precision < s.Reset {
			q.ResetAt = s.Now.Add(min(s.Reset, limit.LongestReset))
		}
	}
	q.Balance.Reshape(s.Now, perSecond, q.Limit)
}

// observe says whether the quota was too low for the request, if that was refused.
func (q *Quota) observe(s *stated.Sighting) (short bool) {
	// A balance that stays high holds nothing back by itself, and needs no trial.
	q.Hear(s, s.Remaining > q.Limit/2 && s.Remaining == q.Remaining)
	cost := s.Ticket.Demand.Cost
	if s.Cost > 0 && givenOf(cost, q.Unit) == 0 {
		q.Pricing.hear(s.Cost, q.Pricing.weigh(cost, q.Unit))
	}
	short = s.Refused && s.Remaining < cmp.Or(s.Reserved, q.estimate(cost)+q.reserve(limit.Cost{})/2)
	if short && s.Ticket.At > q.WidenedAt {
		q.Margin, q.WidenedAt = min(q.Margin*marginGrowth, widestMargin), s.Now
	}
	if s.Ticket.At >= q.NewsAt || short {
		q.NewsAt = max(q.NewsAt, s.Ticket.At)
		q.reshape(s)
		q.correct(s, short)
	}
	return short && !q.Disproved
}

// expects says that a reading which leaves too little for a call agrees with our count.
func (q *Quota) expects(s *stated.Sighting) bool {
	return q.Balance.Level(s.Now) <= (1+s.Traffic.InFlight)*q.estimate(limit.Cost{})+q.reserve(limit.Cost{})
}

func (q *Quota) correct(s *stated.Sighting, short bool) {
	over, perSecond := s.Counted, q.Balance.Rate()
	// A burst can spend a whole quota at once, and any part of it may have overtaken this request.
	over.Latest = max(over.Latest, min(s.Now, s.Ticket.At.Add(s.Ticket.At.Sub(over.Earliest))))
	if q.Unit == limit.OutputTokens {
		over.Earliest = over.Earliest.Add(-productionTime)
	}
	latest := Baseline{s.Remaining, q.Sent.At(over.Earliest), q.Sent.At(over.Latest)}
	switch {
	case over.Earliest <= q.BornAt:
		// What was sent before then was never weighed.
	case s.Cost > 0 || s.Reserved > 0 || givenOf(s.Ticket.Demand.Cost, q.Unit) > 0, q.Pricing.Older == (Baseline{}):
		q.Pricing.restart(latest)
	default:
		q.Pricing.measure(latest, q.Limit, perSecond, s.Rounding)
	}
	least, most := q.Sent.Carry(s.Now, over, s.Remaining, q.Pricing.Price, perSecond)
	most = max(most, s.Remaining-s.Traffic.InFlight*q.estimate(limit.Cost{}))
	if short {
		most = min(most, s.Remaining)
	}
	// A debt of more than the quota comes of a wrong price, and would bring no reading to mend it.
	q.Balance.Set(s.Now, max(limit.Clamp(q.Balance.Level(s.Now), min(least, most), most), -q.Limit))
}
