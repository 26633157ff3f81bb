package limit

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// desk drives a set by hand. It starts away from time zero, as a real one does.
type desk struct {
	*Set
	now Instant
}

const deskTrip Seconds = 0.05

func newDesk(config Config) *desk {
	config.WaitLimit = 900
	return &desk{NewSet(100, &config), 100}
}

var backlog = Demand{Backlog: 50, Priority: Normal}

// send waits until the set admits the request.
func (d *desk) send(demand Demand) Ticket {
	for hold := d.Check(d.now, demand); hold.Wait > 0; hold = d.Check(d.now, demand) {
		d.now = d.now.Add(hold.Wait + 1e-9)
	}
	return d.Spend(d.now, demand)
}

func (d *desk) answer(ticket Ticket, result Result, readings ...Reading) {
	d.Observe(d.now, ticket, Outcome{Result: result, Succeeded: result == Charged, Readings: readings, RoundTrip: d.now.Sub(ticket.At)})
}

// call is one request and its answer.
func (d *desk) call(result Result, readings ...Reading) {
	ticket := d.send(backlog)
	d.now = d.now.Add(deskTrip)
	d.answer(ticket, result, readings...)
}

func (d *desk) wait(demand Demand) float64 { return float64(d.Check(d.now, demand).Wait) }

func windowOf(size, left float64, reset, precision Seconds) Reading {
	return Reading{Name: "q", Limit: size, Remaining: left, Reset: reset, Precision: precision}
}

func bucketOf(left float64) Reading {
	return Reading{Name: "q", Limit: 60, Remaining: left, Refills: true, Rate: 5}
}

func TestAStaleReadingAddsNothing(t *testing.T) {
	d := newDesk(Config{})
	first, second := d.send(backlog), d.send(backlog)
	d.now = d.now.Add(deskTrip)
	d.answer(second, Charged, bucketOf(28))
	d.answer(first, Charged, bucketOf(29))
	assert.InDelta(t, 28, d.Status(d.now).Balance, 0.01)
}

func TestWhoMayDrawOnABucketsReserve(t *testing.T) {
	for name, row := range map[string]struct {
		left   float64
		demand Demand
		waits  bool
	}{
		"a backlog above the reserve":  {8, backlog, false},
		"a backlog within it":          {5, backlog, true},
		"a lone call within it":        {1, Demand{Backlog: 1, Priority: Normal}, false},
		"a lone call with none left":   {0, Demand{Backlog: 1, Priority: Normal}, true},
		"an urgent call in its top":    {5, Demand{Backlog: 50, Urgent: 1}, false},
		"an urgent call in its bottom": {2, Demand{Backlog: 50, Urgent: 1}, true},
	} {
		d := newDesk(Config{})
		d.call(Charged, bucketOf(row.left))
		assert.Equal(t, row.waits, d.wait(row.demand) > 0, name)
	}
}

func TestTheProbeTellsAWindowsKind(t *testing.T) {
	for name, row := range map[string]struct {
		result  Result
		reading Reading
		want    Renewal
	}{
		"whole again":             {Charged, windowOf(100, 99, 10, 1), AtReset},
		"the last one fades":      {Charged, windowOf(100, 3, 10, 1), Gradually},
		"refused as it fades":     {Refused, windowOf(100, 0, 10, 1), Gradually},
		"requests expire in turn": {Charged, windowOf(100, 3, 1, 1), Sliding},
		"the reset was early":     {Refused, windowOf(100, 0, 0, 1), AtReset},
	} {
		d := newDesk(Config{})
		d.call(Charged, windowOf(100, 1, 10, 1))
		d.call(Charged, windowOf(100, 0, 10, 1))
		probe := d.send(backlog)
		assert.InDelta(t, 110, float64(d.now), 0.2, name)
		assert.Positive(t, d.wait(backlog), "%s: the probe goes alone", name)
		d.now = d.now.Add(deskTrip)
		d.answer(probe, row.result, row.reading)
		assert.Equal(t, row.want, d.Quotas[0].Renewal, name)
	}
}

func TestAWindowIsTimedByItsLength(t *testing.T) {
	for name, row := range map[string]struct {
		reset, precision Seconds
		want             float64
	}{
		"a second, as a Unix time rounded up": {2, 2, 1},
		"ten seconds, as a Unix time":         {11, 2, 10},
		"ten seconds from now":                {10, 1, 10},
		"an hour is not guessed at":           {3601, 2, 3601},
	} {
		d := newDesk(Config{})
		d.call(Charged, windowOf(2, 1, row.reset, row.precision))
		d.call(Charged, windowOf(2, 0, row.reset, row.precision))
		d.call(Charged, windowOf(2, 1, row.reset, row.precision))
		opened := d.now.Add(-deskTrip)
		d.call(Charged, windowOf(2, 0, row.reset, row.precision))
		d.send(backlog)
		assert.InDelta(t, row.want, float64(d.now.Sub(opened)), 0.07+row.want/200, name)
	}
}

func TestASlidingWindowRepeatsWhatItSent(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, windowOf(10, 9, 10, 1))
	d.Quotas[0].startSliding(d.now, 0)
	d.now = 103
	for range 9 {
		d.send(backlog)
	}
	d.send(backlog)
	assert.InDelta(t, 110.1, float64(d.now), 0.1)
	d.send(backlog)
	assert.InDelta(t, 113.1, float64(d.now), 0.1)
}

func TestOneFalseEmptyReadingHoldsNothing(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, windowOf(100, 99, 10, 1))
	d.call(Charged, windowOf(100, 98, 10, 1))
	d.call(Charged, windowOf(100, 0, 3600, 1))
	assert.Zero(t, d.wait(backlog))
	d.call(Refused, windowOf(100, 0, 3600, 1))
	assert.Greater(t, d.wait(backlog), 60.0, "a second one is believed")
}

func TestSlowAnswersLeaveNoneOfAWindowUnused(t *testing.T) {
	d := newDesk(Config{})
	var tickets []Ticket
	for range 3 {
		tickets = append(tickets, d.send(backlog))
	}
	d.now = d.now.Add(30)
	for i, left := range []float64{7, 9, 8} {
		d.answer(tickets[i], Charged, windowOf(10, left, 3000, 1))
	}
	assert.InDelta(t, 7, d.Status(d.now).Balance, 0.01)
}

func TestForecastWaitsForTheReset(t *testing.T) {
	d := newDesk(Config{})
	d.call(Charged, windowOf(100, 1, 3000, 1))
	d.call(Charged, windowOf(100, 0, 3000, 1))
	assert.InDelta(t, 3000, float64(d.Forecast(d.now, 10)), 1)
	assert.InDelta(t, 6000, float64(d.Forecast(d.now, 110)), 1)
}

func TestMarksBoundTheRefill(t *testing.T) {
	// 20 were left, and 10 are after ten seconds and 60 requests.
	marks := Marks{{Early: 0, Late: 0.1, Low: 20, High: 21}}
	low, high := marks.bounds(Mark{Early: 10, Late: 10.1, Low: 70, High: 71})
	assert.InDelta(t, 49/10.1, low, 0.001)
	assert.InDelta(t, 51/9.9, high, 0.001)
}

func TestAReadingIsCarriedFromBothEnds(t *testing.T) {
	var sent Spending
	for i := range 2000 {
		sent.add(Instant(100+0.015*float64(i)), 0.1)
	}
	require.LessOrEqual(t, len(sent), maxTotals)
	least, most := sent.carry(130, reach{100, 130}, 100, 1, 5)
	assert.InDelta(t, 50, least, 1)
	assert.InDelta(t, 100, most, 1)
}

func TestRampSteps(t *testing.T) {
	d := newDesk(Config{Ramp: RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Period: 1}})
	for second, want := range []float64{100, 110, 120, 130} {
		for d.now < Instant(100.5+float64(second)) {
			d.send(backlog)
		}
		assert.InDelta(t, want, d.RampRate(), 0.5)
	}
	assert.InDelta(t, 110, d.Status(106.5).Rate, 11, "it falls when traffic stops")
}

func TestTheRampGrowsMoreSlowlyWhereTravelVaries(t *testing.T) {
	rule := RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Period: 1}
	for name, row := range map[string]struct {
		trips [2]Seconds
		want  float64
	}{
		"long trips, all alike":             {[2]Seconds{0.6, 0.6}, 524},
		"short trips that vary":             {[2]Seconds{0.03, 0.09}, 524},
		"long trips that vary":              {[2]Seconds{0.3, 0.9}, 523.2},
		"slow answers over a quick network": {[2]Seconds{0.02, 5}, 524},
	} {
		d := newDesk(Config{Ramp: rule})
		for i := range 100 {
			d.Flow.accept(row.trips[i%2])
		}
		assert.InDelta(t, row.want, d.Ramp.grown(&rule, 500), 0.05, name)
	}
}

func TestModelsMadeAfreshAfterARestReadTheirOwnSet(t *testing.T) {
	d := newDesk(Config{Ramp: RampRule{Floor: 100, Period: 1, Provisional: true}, Assume: bucketOf(60)})
	d.Resume(d.now.Add(StaleAfter), StaleAfter)
	assert.Same(t, &d.Flow, d.Ramp.flow)
	assert.Same(t, d.Set, d.Quotas[0].set)
}

func TestAKnownRatePausesOnceAfterItsBurst(t *testing.T) {
	d := newDesk(Config{Rate: 50, Burst: 20})
	for range 19 {
		d.send(backlog)
	}
	for _, want := range []float64{100, 100.06, 100.08, 100.10} {
		assert.InDelta(t, want, float64(d.send(backlog).At), 0.001)
	}
}

// Round trips on both sides of slowTrip mix the two ways of taking a reading.
func TestAFixedWindowIsNotOverspentWhenAnswersOvertakeEachOther(t *testing.T) {
	const size, workers, length = 300, 20, 3600
	type flight struct {
		ticket Ticket
		// next is when it reaches the server or, once counted, when its answer comes.
		next    Instant
		counted bool
		left    float64
	}
	for seed := range uint64(60) {
		random, d := rand.New(rand.NewPCG(seed, 0)), newDesk(Config{})
		meanTrip := []Seconds{0.3, 0.8, 1, 1.3}[seed%4] * slowTrip
		oneWay := func() Instant { return d.now.Add(meanTrip / 2 * Seconds(0.5+random.Float64())) }
		left, sent, resetAt := float64(size), 0, d.now.Add(length)
		for flights := []flight{{ticket: d.send(backlog), next: oneWay()}}; len(flights) > 0; {
			slices.SortFunc(flights, func(a, b flight) int { return cmp.Compare(a.next, b.next) })
			f := &flights[0]
			if d.now = f.next; !f.counted {
				left, sent = left-1, sent+1
				f.counted, f.left, f.next = true, max(0, left), oneWay()
				continue
			}
			d.answer(f.ticket, Charged, windowOf(size, f.left, resetAt.Sub(d.now), 1))
			for flights = flights[1:]; len(flights) < workers && d.wait(backlog) == 0; {
				flights = append(flights, flight{ticket: d.Spend(d.now, backlog), next: oneWay()})
			}
		}
		assert.Equal(t, size, sent, "seed %d", seed)
	}
}
