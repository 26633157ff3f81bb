package known_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/desk"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

func TestAKnownRatePausesOnceAfterItsBurst(t *testing.T) {
	d := desk.New(limit.Config{Rate: 50, Burst: 20})
	for range 19 {
		d.Send(desk.Backlog)
	}
	for _, want := range []float64{100, 100.06, 100.08, 100.10} {
		assert.InDelta(t, want, float64(d.Send(desk.Backlog).At), 0.001)
	}
}

func TestPublishedCallsNeverExceedAnyStretch(t *testing.T) {
	s := set.New(0, &limit.Config{Published: limit.PublishedRule{Calls: 10, Per: 60}})
	s.Traffic.FastestTrip = 0.1
	for _, step := range []struct {
		at              limit.Instant
		wanted, granted int
		wait            limit.Seconds
	}{{0, 4, 4, 0}, {30, 9, 6, 31.3}, {61, 1, 0, 0.3}, {61.5, 9, 4, 29.8}, {200, 11, 10, 61.3}} {
		granted, _, wait := s.Take(step.at, step.wanted, limit.Demand{})
		assert.Equal(t, step.granted, granted, "at %v", step.at)
		assert.InDelta(t, float64(step.wait), float64(wait), 1e-6, "at %v", step.at)
	}
	s.Withdraw(200, 2, limit.Demand{})
	granted, _, _ := s.Take(200, 5, limit.Demand{})
	assert.Equal(t, 2, granted, "unsent requests give their places back")
}

func TestTheFirstRequestGoesAlone(t *testing.T) {
	s := set.New(0, &limit.Config{MaxOpen: 3, Published: limit.PublishedRule{FirstAlone: true}})
	for _, step := range []struct {
		granted int
		then    limit.Outcome
	}{{1, limit.Outcome{Result: limit.Lost, Failed: true}}, {1, limit.Outcome{Succeeded: true}}, {3, limit.Outcome{Succeeded: true}}, {1, limit.Outcome{}}} {
		granted, ticket, _ := s.Take(1, 9, limit.Demand{})
		assert.Equal(t, step.granted, granted)
		s.Observe(1, ticket, step.then)
	}
}

func TestTwoPublishedLimitsBothHold(t *testing.T) {
	d := desk.New(limit.Config{Published: limit.PublishedRule{Calls: 80, Per: 60, LongCalls: 500, LongPer: 3600}})
	assert.InDelta(t, 6*61, float64(d.Forecast(d.Now, 500)), 1)
	for range 500 {
		d.Send(desk.Backlog)
	}
	assert.InDelta(t, 100+6*61, float64(d.Now), 3)
	forecast := d.Now.Add(d.Forecast(d.Now, 1))
	assert.InDelta(t, 3700, float64(d.Send(desk.Backlog).At), 20)
	assert.InDelta(t, float64(forecast), float64(d.Now), 0.01)
}
