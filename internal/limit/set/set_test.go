package set_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

var guess = limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Period: 1, Provisional: true}

func TestAProvidersPauseHoldsEveryCallUpToTheWaitLimit(t *testing.T) {
	for wait, holds := range map[limit.Seconds]bool{30: true, 901: false} {
		d := desk.New(limit.Config{})
		d.Call(limit.Charged)
		d.Observe(d.Now, d.Send(desk.Backlog), limit.Outcome{Result: limit.Refused, RetryAfter: wait, BindsScope: true})
		assert.Equal(t, holds, d.PausedUntil == d.Now.Add(wait), wait)
	}
}

func TestOurOwnFiguresAreNotTheServersLimit(t *testing.T) {
	status := desk.New(limit.Config{Ramp: guess, MaxRate: 20}).Status(100)
	assert.Equal(t, []float64{20, math.Inf(1)}, []float64{status.Rate, status.Limit})
	status = desk.New(limit.Config{Rate: 50, Burst: 1, MaxRate: 20}).Status(100)
	assert.Equal(t, []float64{20, 50}, []float64{status.Rate, status.Limit})
}

func TestACallThatAlwaysFailsTeachesNothingBesideAStatedQuota(t *testing.T) {
	d := desk.New(limit.Config{})
	d.Call(limit.Charged, limit.Reading{Limit: 1000, Remaining: 999})
	d.Call(limit.Charged, limit.Reading{Limit: 1000, Remaining: 998})
	for call := range uint64(20) {
		ticket := d.Send(limit.Demand{Call: call + 1, Backlog: 20})
		d.Now = d.Now.Add(desk.Trip)
		d.Observe(d.Now, ticket, limit.Outcome{Result: limit.Refused, PassedOver: 1, RoundTrip: desk.Trip})
	}
	assert.InDelta(t, 101.1, float64(d.Now), 0.01)
}

func TestAfterARestWhatWasStatedIsReadAgain(t *testing.T) {
	window := func(left float64) limit.Reading {
		return limit.Reading{Limit: 100, Remaining: left, Reset: 10, Precision: 1}
	}
	for rested, forgets := range map[limit.Seconds]bool{set.StaleAfter - 1: false, set.StaleAfter: true} {
		d := desk.New(limit.Config{Ramp: guess})
		d.Call(limit.Charged, window(99))
		d.Call(limit.Charged, window(98))
		d.Resume(d.Now.Add(rested), rested)
		assert.Equal(t, forgets, len(d.Quotas.List) == 0 && d.RampRate() == guess.Floor, rested)
	}
}
