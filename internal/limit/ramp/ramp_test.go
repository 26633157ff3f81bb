package ramp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestRampSteps(t *testing.T) {
	d := desk.New(limit.Config{Ramp: limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Period: 1}})
	for second, want := range []float64{100, 110, 120, 130} {
		for d.Now < limit.Instant(100.5+float64(second)) {
			d.Send(desk.Backlog)
		}
		assert.InDelta(t, want, d.RampRate(), 0.5)
	}
	assert.InDelta(t, 110, d.Status(106.5).Rate, 11, "it falls when traffic stops")
}

// flood sends all that the ramp allows for a time, and gives each request that outcome.
func flood(d *desk.Desk, length limit.Instant, outcome limit.Outcome) {
	for end := d.Now + length; d.Now < end; {
		d.Observe(d.Now, d.Send(desk.Backlog), outcome)
	}
}

func TestWhatHoldsTheRampBack(t *testing.T) {
	for name, row := range map[string]struct {
		outcome limit.Outcome
		want    float64
	}{
		"answers do not":              {limit.Outcome{Succeeded: true}, 150},
		"nor do callers that gave up": {limit.Outcome{Result: limit.Lost, Excused: true}, 150},
		"an outage, as none was seen": {limit.Outcome{Result: limit.Lost, Failed: true}, 100},
	} {
		d := desk.New(limit.Config{Ramp: kard})
		flood(d, 5.5, row.outcome)
		assert.InDelta(t, row.want, d.RampRate(), 1, name)
	}
}

func TestAnEpisodeOfRefusalsTrimsTheRateByATenth(t *testing.T) {
	d := desk.New(limit.Config{Ramp: kard, StartRate: 400})
	var tickets []limit.Ticket
	for range 100 {
		tickets = append(tickets, d.Send(desk.Backlog))
	}
	for _, ticket := range tickets {
		d.Answer(ticket, limit.Refused)
	}
	assert.InDelta(t, 360, d.RampRate(), 1)
	d.Now++
	assert.InDelta(t, 180, d.Status(d.Now).Rate, 10, "and the next step follows what was accepted")
}

func TestSteadyTrafficEarnsOneBurst(t *testing.T) {
	d := desk.New(limit.Config{Ramp: kard})
	for range 20 * 40 {
		d.Call(limit.Charged)
	}
	granted, _, _ := d.Take(d.Now, 1000, desk.Backlog)
	assert.InDelta(t, 220, granted, 2)
}

func TestAfterARestAGuessLetsAsManyGoTogetherAsASecondHasHeld(t *testing.T) {
	guess := kard
	guess.Provisional = true
	for name, c := range map[string]struct {
		rule             limit.RampRule
		before, together int
	}{"a few": {guess, 15, 15}, "never over the floor": {guess, 500, 100}, "a published ramp allows none": {kard, 15, 1}} {
		d := desk.New(limit.Config{Ramp: c.rule})
		for range c.before {
			d.Answer(d.Send(desk.Backlog), limit.Charged)
		}
		d.Now += 20
		granted, _, wait := d.Take(d.Now, 1000, desk.Backlog)
		assert.Equal(t, c.together, granted, name)
		assert.InDelta(t, float64(granted)/100, float64(wait), 0.001, "%s: the next call waits for their turns", name)
	}
}

func TestAGuessIsWaryUntilTheFirstResponse(t *testing.T) {
	guess := kard
	guess.Provisional = true
	d := desk.New(limit.Config{Ramp: guess})
	var last limit.Ticket
	for range 100 {
		last = d.Send(desk.Backlog)
	}
	assert.InDelta(t, 101.6, float64(d.Now), 0.1, "it slows down")
	assert.InDelta(t, 8.4, d.Wait(desk.Backlog), 0.1, "and then stops")
	d.Now += 0.1
	d.Answer(last, limit.Charged)
	assert.Zero(t, d.Wait(desk.Backlog))
}

func TestAGuessGivesWayToABalanceThatMoves(t *testing.T) {
	guess := kard
	guess.Provisional = true
	d := desk.New(limit.Config{Ramp: guess})
	d.Call(limit.Charged, limit.Reading{Limit: 1000, Remaining: 999})
	assert.GreaterOrEqual(t, d.Supply(d.Now, desk.Backlog).Room, 5.0, "a small burst shows whether it does")
	d.Call(limit.Charged, limit.Reading{Limit: 1000, Remaining: 995})
	assert.Nil(t, d.Ramp)
}
