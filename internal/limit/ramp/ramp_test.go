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
