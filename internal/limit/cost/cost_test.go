package cost_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func tokensLeft(left float64) limit.Reading {
	return limit.Reading{Name: "t", Unit: limit.AllTokens, Limit: 30_000, Remaining: left, Refills: true, Rate: 500}
}

func costing(cost limit.Cost) limit.Demand {
	return limit.Demand{Backlog: 50, Priority: limit.Normal, Cost: cost}
}

func TestACallWaitsForItsCostAndTheReserve(t *testing.T) {
	for name, row := range map[string]struct {
		cost limit.Cost
		wait float64
	}{
		"small":                 {limit.Cost{Bytes: 400}, 0},
		"estimated":             {limit.Cost{Bytes: 8000}, 2},
		"given":                 {limit.Cost{Bytes: 8, Given: 5250}, 4},
		"larger than the quota": {limit.Cost{Given: 1e6}, 52},
	} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged, tokensLeft(4000))
		assert.InDelta(t, row.wait, d.Wait(costing(row.cost)), 0.15, name)
	}
}

func TestThePriceFollowsTheBalance(t *testing.T) {
	for _, price := range []float64{0.2, 1, 3} {
		d, level, at := desk.New(limit.Config{}), 30_000.0, limit.Instant(100)
		for range 300 {
			ticket := d.Send(costing(limit.Cost{Bytes: 2000}))
			level, at = min(30_000, level+d.Now.Sub(at).At(500))-500*price, d.Now
			assert.GreaterOrEqual(t, level, 0.0, "refused at a price of %v", price)
			d.Now = d.Now.Add(desk.Trip)
			d.Answer(ticket, limit.Charged, tokensLeft(level))
		}
		assert.InEpsilon(t, price, d.Costs[0].Pricing.Price, 0.15)
	}
}

func TestAReadingMayHaveCountedItsWholeBurst(t *testing.T) {
	d := desk.New(limit.Config{Slack: 0.025})
	d.Call(limit.Charged, tokensLeft(30_000))
	d.Now++
	var tickets []limit.Ticket
	for range 25 {
		tickets = append(tickets, d.Send(costing(limit.Cost{Bytes: 4000})))
	}
	d.Now = d.Now.Add(desk.Trip)
	d.Answer(tickets[0], limit.Charged, tokensLeft(5000))
	assert.InDelta(t, 5000, d.Costs[0].Balance.Level(d.Now), 100, "the burst is not taken off twice")
}

func TestAStatedCostSetsThePrice(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Name: "p", Unit: limit.Points, Limit: 1000, Remaining: 990, Refills: true, Rate: 50, Cost: 10, Reserved: 10})
	status := d.Status(d.Now)
	assert.InDelta(t, 5, status.Rate, 0.01)
	assert.Equal(t, limit.Points, status.Quotas[0].Unit)
	assert.InDelta(t, 990, status.Quotas[0].Remaining, 5)
}

func TestAWindowOfCostsWaitsForItsReset(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Name: "b", Unit: limit.Bytes, Limit: 10_000, Remaining: 2000, Reset: 40, Precision: 1})
	assert.Zero(t, d.Wait(costing(limit.Cost{Bytes: 1000})))
	assert.InDelta(t, 40, d.Wait(costing(limit.Cost{Bytes: 3000})), 0.01)
}

func TestALaterWindowOfCostsDoesNotEndBeforeItsStatedReset(t *testing.T) {
	left := func(points float64, reset limit.Seconds) limit.Reading {
		return limit.Reading{Name: "p", Unit: limit.Points, Limit: 1000, Remaining: points, Reset: reset, Precision: 1}
	}
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, left(999, 29.5))
	d.Now += 30
	d.Call(limit.Charged, left(0, 30))
	assert.InDelta(t, 30, d.Wait(desk.Backlog), 0.001)
}

func TestAShortQuotaExplainsARefusal(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, tokensLeft(20_000))
	d.Now++
	d.Answer(d.Send(costing(limit.Cost{Bytes: 8000})), limit.Refused, tokensLeft(1500))
	assert.False(t, d.Learned())
	assert.Greater(t, d.Costs[0].Margin, 0.1)
}

func TestABalanceOfTokensIsDoubtedLikeOneOfRequests(t *testing.T) {
	call := costing(limit.Cost{Bytes: 4000})
	for _, refills := range []bool{false, true} {
		d := desk.New(limit.Config{})
		d.Answer(d.Send(call), limit.Charged, limit.Reading{Unit: limit.AllTokens, Limit: 30_000, Reset: 720 * 3600, Precision: 1, Refills: refills})
		assert.Zero(t, d.Wait(call), "nothing left for 720 hours")
	}

	d := desk.New(limit.Config{})
	for range 100 {
		ticket := d.Send(call)
		d.Now = d.Now.Add(desk.Trip)
		d.Answer(ticket, limit.Charged, limit.Reading{Unit: limit.AllTokens, Remaining: 1})
	}
	assert.Less(t, float64(d.Now), 110.0, "a lone balance of 1")
}

func TestAFullBalanceThatRepeatsStillHoldsABurst(t *testing.T) {
	d, call := desk.New(limit.Config{}), costing(limit.Cost{Bytes: 4000})
	for range 100 {
		ticket := d.Send(call)
		d.Now += 3
		d.Answer(ticket, limit.Charged, tokensLeft(30_000))
	}
	granted, _, _ := d.Take(d.Now, 1e6, call)
	require.Positive(t, granted)
	assert.Positive(t, d.Wait(call))
}

func TestTheCallsInFlightAreChargedToANewQuota(t *testing.T) {
	d := desk.New(limit.Config{})
	small := d.Send(costing(limit.Cost{Bytes: 40}))
	for range 9 {
		d.Send(costing(limit.Cost{Bytes: 8000}))
	}
	d.Now++
	d.Answer(small, limit.Charged, tokensLeft(29_990))
	assert.InDelta(t, 13_000, d.Costs[0].Balance.Level(d.Now), 1500)
}

func TestACallKeepsWhatTheServerReservesForIt(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Name: "p", Unit: limit.Points, Limit: 1000, Remaining: 300, Refills: true, Rate: 50, Cost: 10, Reserved: 400})
	assert.InDelta(t, 4, d.Wait(desk.Backlog), 0.2)
}

func TestOutputIsStillToBeChargedAfterItsReading(t *testing.T) {
	d, call := desk.New(limit.Config{}), costing(limit.Cost{MaxTokens: 1000})
	full := limit.Reading{Unit: limit.OutputTokens, Limit: 30_000, Remaining: 30_000, Refills: true, Rate: 500}
	for range 25 {
		ticket := d.Send(call)
		d.Now += 0.4
		d.Answer(ticket, limit.Charged, full)
	}
	assert.Less(t, d.Costs[0].Balance.Level(d.Now), 25_000.0)
}
