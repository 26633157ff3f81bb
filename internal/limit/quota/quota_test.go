package quota_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

var lone = limit.Demand{Backlog: 1, Priority: limit.Normal}

func windowOf(size, left float64, reset, precision limit.Seconds) limit.Reading {
	return limit.Reading{Name: "q", Limit: size, Remaining: left, Reset: reset, Precision: precision}
}

func bucketOf(left float64) limit.Reading {
	return limit.Reading{Name: "q", Limit: 60, Remaining: left, Refills: true, Rate: 5}
}

func TestAStaleReadingAddsNothing(t *testing.T) {
	d := desk.New(limit.Config{})
	first, second := d.Send(desk.Backlog), d.Send(desk.Backlog)
	d.Now = d.Now.Add(desk.Trip)
	d.Answer(second, limit.Charged, bucketOf(28))
	d.Answer(first, limit.Charged, bucketOf(29))
	assert.InDelta(t, 28, d.Status(d.Now).Balance, 0.01)
}

func TestWhoMayDrawOnABucketsReserve(t *testing.T) {
	for name, row := range map[string]struct {
		left   float64
		demand limit.Demand
		waits  bool
	}{
		"a backlog above the reserve":  {8, desk.Backlog, false},
		"a backlog within it":          {5, desk.Backlog, true},
		"a lone call within it":        {1, limit.Demand{Backlog: 1, Priority: limit.Normal}, false},
		"a lone call with none left":   {0, limit.Demand{Backlog: 1, Priority: limit.Normal}, true},
		"an urgent call in its top":    {5, limit.Demand{Backlog: 50, Urgent: 1}, false},
		"an urgent call in its bottom": {2, limit.Demand{Backlog: 50, Urgent: 1}, true},
	} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged, bucketOf(row.left))
		assert.Equal(t, row.waits, d.Wait(row.demand) > 0, name)
	}
}

func TestAWindowIsTimedByItsLength(t *testing.T) {
	for name, row := range map[string]struct {
		reset, precision limit.Seconds
		want             float64
	}{
		"a second, as a Unix time rounded up": {2, 2, 1},
		"ten seconds, as a Unix time":         {11, 2, 10},
		"ten seconds from now":                {10, 1, 10},
		"an hour is not guessed at":           {3601, 2, 3601},
	} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged, windowOf(2, 1, row.reset, row.precision))
		d.Call(limit.Charged, windowOf(2, 0, row.reset, row.precision))
		d.Call(limit.Charged, windowOf(2, 1, row.reset, row.precision))
		opened := d.Now.Add(-desk.Trip)
		d.Call(limit.Charged, windowOf(2, 0, row.reset, row.precision))
		d.Send(desk.Backlog)
		assert.InDelta(t, row.want, float64(d.Now.Sub(opened)), 0.07+row.want/200, name)
	}
}

func TestOneFalseEmptyReadingHoldsNothing(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(100, 99, 10, 1))
	d.Call(limit.Charged, windowOf(100, 98, 10, 1))
	d.Call(limit.Charged, windowOf(100, 0, 3600, 1))
	assert.Zero(t, d.Wait(desk.Backlog))
	d.Call(limit.Refused, windowOf(100, 0, 3600, 1))
	assert.Greater(t, d.Wait(desk.Backlog), 60.0, "a second one is believed")
}

func TestSlowAnswersLeaveNoneOfAWindowUnused(t *testing.T) {
	d := desk.New(limit.Config{})
	var tickets []limit.Ticket
	for range 3 {
		tickets = append(tickets, d.Send(desk.Backlog))
	}
	d.Now = d.Now.Add(30)
	for i, left := range []float64{7, 9, 8} {
		d.Answer(tickets[i], limit.Charged, windowOf(10, left, 3000, 1))
	}
	assert.InDelta(t, 7, d.Status(d.Now).Balance, 0.01)
}

func TestForecastWaitsForTheReset(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, windowOf(100, 1, 3000, 1))
	d.Call(limit.Charged, windowOf(100, 0, 3000, 1))
	assert.InDelta(t, 3000, float64(d.Forecast(d.Now, 10)), 1)
	assert.InDelta(t, 6000, float64(d.Forecast(d.Now, 110)), 1)
}

// Round trips on both sides of a second mix the two ways of taking a reading.
func TestAFixedWindowIsNotOverspentWhenAnswersOvertakeEachOther(t *testing.T) {
	const size, workers, length = 300, 20, 3600
	type flight struct {
		ticket limit.Ticket
		// next is when it reaches the server or, once counted, when its answer comes.
		next    limit.Instant
		counted bool
		left    float64
	}
	for seed := range uint64(60) {
		random, d := rand.New(rand.NewPCG(seed, 0)), desk.New(limit.Config{})
		meanTrip := []limit.Seconds{0.3, 0.8, 1, 1.3}[seed%4]
		oneWay := func() limit.Instant { return d.Now.Add(meanTrip / 2 * limit.Seconds(0.5+random.Float64())) }
		left, sent, resetAt := float64(size), 0, d.Now.Add(length)
		for flights := []flight{{ticket: d.Send(desk.Backlog), next: oneWay()}}; len(flights) > 0; {
			slices.SortFunc(flights, func(a, b flight) int { return cmp.Compare(a.next, b.next) })
			f := &flights[0]
			if d.Now = f.next; !f.counted {
				left, sent = left-1, sent+1
				f.counted, f.left, f.next = true, max(0, left), oneWay()
				continue
			}
			d.Answer(f.ticket, limit.Charged, windowOf(size, f.left, resetAt.Sub(d.Now), 1))
			for flights = flights[1:]; len(flights) < workers && d.Wait(lone) == 0; {
				flights = append(flights, flight{ticket: d.Spend(d.Now, lone), next: oneWay()})
			}
		}
		assert.Equal(t, size, sent, "seed %d", seed)
	}
}
