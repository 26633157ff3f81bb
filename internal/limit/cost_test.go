package limit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func tokensLeft(left float64) Reading {
	return Reading{Name: "t", Unit: AllTokens, Limit: 30_000, Remaining: left, Refills: true, Rate: 500}
}

func costing(cost Cost) Demand { return Demand{Backlog: 50, Priority: Normal, Cost: cost} }

func TestWeights(t *testing.T) {
	cost := Cost{Bytes: 4000, MaxTokens: 1500}
	for unit, want := range map[Unit]float64{AllTokens: 1500, InputTokens: 1000, OutputTokens: 1500, Points: 1, Bytes: 4000} {
		assert.InDelta(t, want, cost.weight(unit), 0, unit)
	}
}

func TestACallWaitsForItsCostAndTheReserve(t *testing.T) {
	for name, row := range map[string]struct {
		cost Cost
		wait float64
	}{
		"small":                 {Cost{Bytes: 400}, 0},
		"estimated":             {Cost{Bytes: 8000}, 2},
		"given":                 {Cost{Bytes: 8, Given: 5250}, 4},
		"larger than the quota": {Cost{Given: 1e6}, 52},
	} {
		d := newDesk(Config{})
		d.call(Charged, tokensLeft(4000))
		assert.InDelta(t, row.wait, d.wait(costing(row.cost)), 0.15, name)
	}
}

func TestThePriceFollowsTheBalance(t *testing.T) {
	for _, price := range []float64{0.2, 1, 3} {
		d, level, at := newDesk(Config{}), 30_000.0, Instant(100)
		for range 300 {
			ticket := d.send(costing(Cost{Bytes: 2000}))
			level, at = min(30_000, level+d.now.Sub(at).at(500))-500*price, d.now
			assert.GreaterOrEqual(t, level, 0.0, "refused at a price of %v", price)
			d.now = d.now.Add(deskTrip)
			d.answer(ticket, Charged, tokensLeft(level))
		}
		assert.InEpsilon(t, price, d.Costs[0].Pricing.Price, 0.15)
	}
}

func TestAReadingMayHaveCountedItsWholeBurst(t *testing.T) {
	d := newDesk(Config{Slack: 0.025})
	d.call(Charged, tokensLeft(30_000))
	d.now++
	var tickets []Ticket
	for range 25 {
		tickets = append(tickets, d.send(costing(Cost{Bytes: 4000})))
	}
	d.now = d.now.Add(deskTrip)
	d.answer(tickets[0], Charged, tokensLeft(5000))
	assert.InDelta(t, 5000, d.Costs[0].Balance.level(d.now), 100, "the burst is not taken off twice")
}

func TestAReadingFromBeforeTheBaselineLeavesThePrice(t *testing.T) {
	p := Pricing{Price: 1, Typical: 100}
	p.restart(Baseline{Remaining: 5000, Earliest: Total{At: 10, Spent: 900}, Latest: Total{At: 11, Spent: 1000}})
	p.measure(Baseline{Remaining: 6000, Earliest: Total{At: 5, Spent: 400}, Latest: Total{At: 6, Spent: 500}}, 30_000, 500, 0)
	assert.InDelta(t, 1, p.Price, 0)
}

func TestAStatedCostSetsThePrice(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, Reading{Name: "p", Unit: Points, Limit: 1000, Remaining: 990, Refills: true, Rate: 50, Cost: 10, Reserved: 10})
	status := d.Status(d.now)
	assert.InDelta(t, 5, status.Rate, 0.01)
	assert.Equal(t, Points, status.Quotas[0].Unit)
	assert.InDelta(t, 990, status.Quotas[0].Remaining, 5)
}

func TestAWindowOfCostsWaitsForItsReset(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, Reading{Name: "b", Unit: Bytes, Limit: 10_000, Remaining: 2000, Reset: 40, Precision: 1})
	assert.Zero(t, d.wait(costing(Cost{Bytes: 1000})))
	assert.InDelta(t, 40, d.wait(costing(Cost{Bytes: 3000})), 0.01)
}

func TestAShortQuotaExplainsARefusal(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, tokensLeft(20_000))
	d.now++
	d.answer(d.send(costing(Cost{Bytes: 8000})), Refused, tokensLeft(1500))
	assert.Nil(t, d.Learner)
	assert.Greater(t, d.Costs[0].Margin, bucketMargin)
}
