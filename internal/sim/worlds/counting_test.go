package worlds

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// HAProxy counts so, and is nearer than any drawn world. The bounds are those of the real one in the benchmark.
func TestANearbyWeightedWindowThatCountsRefusals(t *testing.T) {
	for calls, window := range map[int]testserver.Window{
		2000: {Limit: 50, Length: second, Kind: testserver.Weighted},
		1000: {Limit: 200, Length: 10 * second, Kind: testserver.Weighted},
	} {
		result := play(t, World{
			Rules: testserver.Rules{Limit: window, CountsRefusals: true, Style: testserver.Silent},
			Job:   sim.Job{Calls: calls, Workers: 32}, Conditions: testserver.Options{Latency: ms},
		}, Evenpace)
		ideal := window.Length * time.Duration(calls/window.Limit)
		assert.Less(t, result.Elapsed.Seconds(), 1.25*ideal.Seconds(), window)
		assert.Less(t, result.RefusedShare(), 0.04, window)
	}
}
