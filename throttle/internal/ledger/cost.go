package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedCost struct {
	Name           string
	Unit           limit.Unit
	Limit          float64
	Renewal        limit.Renewal
	Balance        storedTokens
	Price, Typical float64
	Older, Newer   storedBaseline
	Sent           []storedTotal `json:",omitempty"`

	Length                             limit.Seconds
	BornAt, ResetAt, NewsAt, WidenedAt limit.Instant
	Margin, Hold                       float64
	Unnamed                            int `json:",omitzero"`
}

type storedBaseline struct {
	Remaining        float64
	Earliest, Latest storedTotal
}

func storeBaseline(b limit.Baseline) storedBaseline {
	return storedBaseline{b.Remaining, storeTotal(b.Earliest), storeTotal(b.Latest)}
}

func (s storedBaseline) load() limit.Baseline {
	return limit.Baseline{Remaining: s.Remaining, Earliest: s.Earliest.load(), Latest: s.Latest.load()}
}

// storedTotal is a moment and an amount.
type storedTotal [2]float64

func storeTotal(t limit.Total) storedTotal { return storedTotal{float64(t.At), t.Spent} }

func (s storedTotal) load() limit.Total { return limit.Total{At: limit.Instant(s[0]), Spent: s[1]} }

func storeSpending(spending limit.Spending) (stored []storedTotal) {
	for _, total := range spending {
		stored = append(stored, storeTotal(total))
	}
	return stored
}

func (*loader) spending(stored []storedTotal) (spending limit.Spending) {
	for _, total := range stored {
		spending = append(spending, total.load())
	}
	return spending
}

func storeCosts(quotas []*limit.CostQuota) (stored []storedCost) {
	for _, q := range quotas {
		stored = append(stored, storedCost{
			Name: q.Name, Unit: q.Unit, Limit: q.Limit, Renewal: q.Renewal, Balance: storeTokens(&q.Balance),
			Price: q.Pricing.Price, Typical: q.Pricing.Typical,
			Older: storeBaseline(q.Pricing.Older), Newer: storeBaseline(q.Pricing.Newer), Sent: storeSpending(q.Sent),
			BornAt: q.BornAt, Length: q.Length, ResetAt: q.ResetAt, NewsAt: q.NewsAt, WidenedAt: q.WidenedAt,
			Margin: q.Margin, Hold: q.Hold, Unnamed: q.Unnamed,
		})
	}
	return stored
}

func (l *loader) costs(stored []storedCost) (quotas []*limit.CostQuota) {
	for _, s := range stored {
		l.require(s.Price > 0 && s.Typical > 0 && s.Limit > 0)
		quotas = append(quotas, &limit.CostQuota{
			Name: s.Name, Unit: s.Unit, Limit: s.Limit, Renewal: s.Renewal, Balance: l.tokens(s.Balance),
			Pricing: limit.Pricing{Price: s.Price, Typical: s.Typical, Older: s.Older.load(), Newer: s.Newer.load()},
			Sent:    l.spending(s.Sent),
			BornAt:  s.BornAt, Length: s.Length, ResetAt: s.ResetAt, NewsAt: s.NewsAt, WidenedAt: s.WidenedAt,
			Margin: s.Margin, Hold: s.Hold, Unnamed: s.Unnamed,
		})
	}
	return quotas
}
