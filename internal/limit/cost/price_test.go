package cost

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

func TestWeights(t *testing.T) {
	cost := limit.Cost{Bytes: 4000, MaxTokens: 1500}
	for unit, want := range map[limit.Unit]float64{limit.AllTokens: 1500, limit.InputTokens: 4000.0 / 3, limit.OutputTokens: 1500, limit.Points: 1, limit.Bytes: 4000} {
		assert.InDelta(t, want, weightOf(cost, unit), 0, unit)
	}
}

func TestAReadingFromBeforeTheBaselineLeavesThePrice(t *testing.T) {
	p := Pricing{Price: 1, Typical: 100}
	p.restart(Baseline{Remaining: 5000, Earliest: stated.Total{At: 10, Spent: 900}, Latest: stated.Total{At: 11, Spent: 1000}})
	p.measure(Baseline{Remaining: 6000, Earliest: stated.Total{At: 5, Spent: 400}, Latest: stated.Total{At: 6, Spent: 500}}, 30_000, 500, 0)
	assert.InDelta(t, 1, p.Price, 0)
}
