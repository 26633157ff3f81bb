package ramp

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestTheRampGrowsMoreSlowlyWhereTravelVaries(t *testing.T) {
	rule := limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Period: 1}
	for name, row := range map[string]struct {
		trips [2]limit.Seconds
		want  float64
	}{
		"long trips, all alike":             {[2]limit.Seconds{0.6, 0.6}, 524},
		"short trips that vary":             {[2]limit.Seconds{0.03, 0.09}, 524},
		"long trips that vary":              {[2]limit.Seconds{0.3, 0.9}, 523.2},
		"slow answers over a quick network": {[2]limit.Seconds{0.02, 5}, 524},
	} {
		r := Ramp{traffic: &limit.Traffic{}}
		for i := range 100 {
			r.traffic.Count(limit.Outcome{RoundTrip: row.trips[i%2]})
		}
		assert.InDelta(t, row.want, r.grown(&rule, 500), 0.05, name)
	}
}
