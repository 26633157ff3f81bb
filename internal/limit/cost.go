package limit

import "cmp"

// A cost quota is a stated quota in tokens, points or bytes. It charges each
// call an estimate (price.go) as it leaves, and lets readings correct the
// balance (spending.go). A call goes when the balance covers its estimate and
// a reserve, or is full. So the largest call waits for a full quota and is then
// sent, and the server decides whether it can ever fit.
//
// Say the quota is 30,000 tokens, refills 500 a second, and has 4,000 left. The
// reserve is a tenth, 3,000. A call estimated at 2,000 waits 2 s.

const (
	// The reserve covers wrong estimates. It is a share of the quota, which each
	// refusal widens by half. It costs a bucket nothing in sustained speed, but
	// is lost anew in every window.
	bucketMargin, windowMargin, widestMargin, marginGrowth = 0.1, 0.03, 0.5, 1.5
	// givenMargin is the part of that reserve that a call needs whose cost was given.
	givenMargin = 0.25
	// productionTime is how long after its request an LLM's output is charged, on average and at most.
	productionTime Seconds = 30
	// holdMemory is what is kept, at each reading, of the most that a call had to hold.
	holdMemory = 0.99
	// usualPeriod is what a quota is granted for, where nothing says.
	usualPeriod Seconds = 60
	// forgottenAfter successes in a row that do not name a quota, it is taken to be gone.
	forgottenAfter = 100
)

// CostQuota is our count of one quota in another unit than requests.
type CostQuota struct {
	Name    string
	Unit    Unit
	Limit   float64
	Renewal Renewal
	Balance Tokens
	Pricing Pricing
	// Sent is in weights, and is a guess until BornAt.
	Sent   Spending
	BornAt Instant

	// Length is a window's, and ResetAt its end.
	Length  Seconds
	ResetAt Instant
	// NewsAt is when the latest request left whose reading was used. Earlier ones bring no news.
	NewsAt Instant
	// Margin is the reserve's share of the quota. It was last widened at WidenedAt.
	Margin    float64
	WidenedAt Instant
	// Hold is about the most that a call has lately needed beyond its cost, to be admitted.
	Hold float64
	// Unnamed counts the successes in a row that did not state the quota.
	Unnamed int
}

func newCostQuota(s sighting) *CostQuota {
	cost := s.ticket.Demand.Cost
	q := &CostQuota{
		Name: s.Name, Unit: s.Unit, Renewal: AtReset, Margin: windowMargin, BornAt: s.now, NewsAt: s.now, WidenedAt: s.now,
		Pricing: Pricing{Price: 1, Typical: cmp.Or(cost.given(s.Unit), cost.weight(s.Unit), 1)},
		Balance: NewTokens(s.now, 0, 0, 0), ResetAt: s.now.Add(s.Reset),
	}
	if s.Refills || s.Precision == 0 {
		q.Renewal, q.Margin = Gradually, bucketMargin
	}
	if s.Cost > 0 && cost.given(s.Unit) == 0 {
		q.Pricing.Price = s.Cost / q.Pricing.Typical
	}
	q.reshape(s)
	// The requests in flight were never weighed, so they count as this one does.
	q.Balance.set(s.now, max(0, s.Remaining-s.traffic.InFlight*q.estimate(Cost{})))
	q.Sent.add(s.now, s.traffic.InFlight*q.Pricing.Typical)
	return q
}

func (q *CostQuota) estimate(cost Cost) float64 {
	if cost == (Cost{}) {
		return q.Pricing.Price * q.Pricing.Typical
	}
	return q.Pricing.Price * q.Pricing.weigh(cost, q.Unit)
}

func (q *CostQuota) reserve(cost Cost) float64 {
	if cost.given(q.Unit) > 0 {
		return givenMargin*q.Margin*q.Limit + q.Hold
	}
	return q.Margin*q.Limit + q.Hold
}

func (q *CostQuota) supply(now Instant, demand Demand) supply {
	q.renew(now)
	each := q.estimate(demand.Cost)
	spare := q.Balance.level(now) + 1.0/grain - min(each+q.reserve(demand.Cost), q.Limit)
	switch {
	case spare >= 0:
		return supply{room: 1 + spare/each}
	case q.Renewal == AtReset:
		return closedUntil(now, q.ResetAt).by(ByQuota)
	}
	return supply{wait: timeFor(1.0/grain-spare, q.Balance.rate()), cause: ByQuota}
}

func (q *CostQuota) renew(now Instant) {
	if q.Renewal == AtReset && now >= q.ResetAt {
		q.Balance.set(now, q.Limit)
		q.ResetAt, q.NewsAt, q.Pricing.Older = now.Add(max(q.Length, 1)+longestTransit), now, Baseline{}
	}
}

// charge is never more than the whole quota, as no server can take more for one call.
func (q *CostQuota) charge(cost Cost) (amount, weight float64) {
	amount = min(q.estimate(cost), q.Limit)
	return amount, amount / q.Pricing.Price
}

func (q *CostQuota) spend(now Instant, count float64, demand Demand) {
	amount, weight := q.charge(demand.Cost)
	q.Balance.add(now, -count*amount)
	q.Sent.add(now, count*weight)
	q.Pricing.note(weight)
}

func (q *CostQuota) refund(now Instant, count float64, demand Demand) {
	amount, weight := q.charge(demand.Cost)
	q.Balance.add(now, count*amount)
	q.Sent.takeBack(count * weight)
}

func (q *CostQuota) outlook(now Instant, calls float64) outlook {
	q.renew(now)
	each, level := q.estimate(Cost{}), q.Balance.level(now)
	if q.Renewal == AtReset {
		return windowOutlook(now, calls-level/each, q.Limit/each, max(q.Length, 1), q.ResetAt)
	}
	perSecond := q.Balance.rate()
	return outlook{rate: perSecond / each, takes: timeFor(calls*each-level, perSecond), busyUntil: now.Add(timeFor(q.Limit-level, perSecond))}
}

// reshape takes the quota's size and its renewal from a reading.
func (q *CostQuota) reshape(s sighting) {
	q.Limit = cmp.Or(s.Limit, max(q.Limit, s.Remaining+q.estimate(s.ticket.Demand.Cost)))
	q.Hold = min(max(q.Hold*holdMemory, s.Reserved-q.estimate(Cost{}), s.Rounding/2), q.Limit)
	perSecond := 0.0
	if q.Renewal == Gradually {
		perSecond = cmp.Or(s.refillRate(), q.Balance.rate(), rateOf(q.Limit, cmp.Or(s.Window, usualPeriod)))
	} else {
		q.Length = cmp.Or(s.Window, max(q.Length, min(s.Reset, longestReset)))
		q.ResetAt = min(q.ResetAt, s.now.Add(min(s.Reset, longestReset)))
		if s.ticket.At.Add(s.Reset-s.Precision) > q.ResetAt || s.refused && s.Precision < s.Reset {
			q.ResetAt = s.now.Add(min(s.Reset, longestReset))
		}
	}
	q.Balance.reshape(s.now, perSecond, q.Limit)
}

// observe says whether the quota was too low for the request, if that was refused.
func (q *CostQuota) observe(s sighting) (short bool) {
	q.Unnamed = 0
	cost := s.ticket.Demand.Cost
	if s.Cost > 0 && cost.given(q.Unit) == 0 {
		q.Pricing.hear(s.Cost, q.Pricing.weigh(cost, q.Unit))
	}
	short = s.refused && s.Remaining < cmp.Or(s.Reserved, q.estimate(cost)+q.reserve(Cost{})/2)
	if short && s.ticket.At > q.WidenedAt {
		q.Margin, q.WidenedAt = min(q.Margin*marginGrowth, widestMargin), s.now
	}
	if s.ticket.At >= q.NewsAt || short {
		q.NewsAt = max(q.NewsAt, s.ticket.At)
		q.reshape(s)
		q.correct(s, short)
	}
	return short
}

func (q *CostQuota) correct(s sighting, short bool) {
	over, perSecond := s.counted, q.Balance.rate()
	// A burst can spend a whole quota at once, and any part of it may have overtaken this request.
	over.latest = max(over.latest, min(s.now, s.ticket.At.Add(s.ticket.At.Sub(over.earliest))))
	if q.Unit == OutputTokens {
		over.earliest = over.earliest.Add(-productionTime)
	}
	latest := Baseline{s.Remaining, Total{over.earliest, q.Sent.by(over.earliest)}, Total{over.latest, q.Sent.by(over.latest)}}
	switch {
	case over.earliest <= q.BornAt:
		// What was sent before then was never weighed.
	case s.Cost > 0 || s.Reserved > 0 || s.ticket.Demand.Cost.given(q.Unit) > 0, q.Pricing.Older == (Baseline{}):
		q.Pricing.restart(latest)
	default:
		q.Pricing.measure(latest, q.Limit, perSecond, s.Rounding)
	}
	least, most := q.Sent.carry(s.now, over, s.Remaining, q.Pricing.Price, perSecond)
	most = max(most, s.Remaining-s.traffic.InFlight*q.estimate(Cost{}))
	if short {
		most = min(most, s.Remaining)
	}
	// A debt of more than the quota comes of a wrong price, and would bring no reading to mend it.
	q.Balance.set(s.now, max(clamp(q.Balance.level(s.now), min(least, most), most), -q.Limit))
}
