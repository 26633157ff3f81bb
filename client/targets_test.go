package client_test

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds each scenario runs with")
	firstSeed = flag.Uint64("first-seed", 0, "the seed to start from")
	history   = flag.Bool("history", false, "log the requests accepted and refused in each second of a scenario")
)

// The scenarios make much garbage and keep little, so the collector can afford to be lazy.
func init() { debug.SetGCPercent(400) }

func meetTargets(t *testing.T, scenarios []sim.Scenario) {
	for _, scenario := range scenarios {
		meetsTarget(t, scenario)
	}
}

func meetsTarget(t *testing.T, scenario sim.Scenario) {
	t.Run(scenario.Name, func(t *testing.T) {
		if testing.Short() && scenario.Job.Calls > 1500 {
			t.Skip("too long for -short")
		}
		t.Parallel()
		for n := range *seeds {
			holdTo(t, scenario, *firstSeed+n)
		}
	})
}

// holdTo judges the figures by a typical run. One run that is not safe fails the test.
func holdTo(t *testing.T, scenario sim.Scenario, seed uint64) {
	if short := scenario.Shortfall; short != nil {
		t.Logf("known to miss its target of %.2f and %.1f%%", scenario.MaxRatio, 100*scenario.MaxRefused)
		scenario.MaxRatio, scenario.MaxRefused = short.MaxRatio, short.MaxRefused
	}
	assert.NoError(t, sim.Typical(func() error { return play(t, scenario, seed) }), "seed %d", seed)
}

func play(t *testing.T, scenario sim.Scenario, seed uint64) (miss error) {
	var result sim.Result
	synctest.Test(t, func(*testing.T) { result = scenario.Try(seed) })
	t.Logf("%s, seed %d: %v", scenario.Name, seed, result)
	if *history {
		var text strings.Builder
		for at, second := range result.History {
			if second.Requests > 0 {
				fmt.Fprintf(&text, " %d:%d/%d", at, second.Accepted(), second.Refused)
			}
		}
		t.Log("second:accepted/refused", &text)
	}
	require.NoError(t, scenario.CheckSafety(result), "seed %d", seed)
	if miss = scenario.Check(result); miss != nil {
		t.Logf("seed %d missed: %v", seed, miss)
	}
	return miss
}

func TestTargets(t *testing.T) { meetTargets(t, sim.Targets()) }

// variations are other figures and kinds of limiter than the targets', so that
// the client is not fitted to those.
func variations() []sim.Scenario {
	type (
		bucket = testserver.Bucket
		window = testserver.Window
	)
	const second = time.Second
	known := sim.Bucketed("known rate", testserver.NewSilent, bucket{Capacity: 20, PerSecond: 50}, 2000, 1.01, 0.001)
	known.Profile = client.WithRate(50, 20)
	busyNeighbour := sim.Noryo("Noryo 200 at 25, a neighbour takes 15", bucket{Capacity: 200, PerSecond: 25}, 1500, 1.10, 0.01)
	busyNeighbour.Neighbour = 15
	return []sim.Scenario{
		known, busyNeighbour,
		sim.Kard("Kard at 4%, no profile", testserver.KardLimits{Growth: 0.04}, 20_000, 1.15, 0.01).Unprofiled(),
		sim.Kard("Kard at 3%", testserver.KardLimits{Growth: 0.03, MinStep: 6}, 20_000, 1.15, 0.02),
		sim.Kard("Kard with a floor of 50", testserver.KardLimits{Floor: 50, Burst: 50}, 5000, 1.25, 0.03),
		sim.Noryo("Noryo 20 at 2", bucket{Capacity: 20, PerSecond: 2}, 400, 1.05, 0.005),
		sim.Noryo("Noryo 10 at 20", bucket{Capacity: 10, PerSecond: 20}, 2000, 1.05, 0.005),
		sim.Noryo("Noryo 60 at 2", bucket{Capacity: 60, PerSecond: 2}, 600, 1.05, 0.005),
		sim.Noryo("Noryo 60 at 30", bucket{Capacity: 60, PerSecond: 30}, 3000, 1.05, 0.005),
		sim.Noryo("Noryo 600 at 3", bucket{Capacity: 600, PerSecond: 3}, 1200, 1.05, 0.005),
		sim.Noryo("Noryo 1,000 at 150", bucket{Capacity: 1000, PerSecond: 150}, 8000, 1.05, 0.005),
		sim.Noryo("Noryo 300 at 25, mostly GET", bucket{Capacity: 300, PerSecond: 25}, 3000, 1.05, 0.005).Reading(9),
		sim.Noryo("Noryo 30 at 10, mostly GET", bucket{Capacity: 30, PerSecond: 10}, 1200, 1.05, 0.005).Reading(9),
		sim.Noryo("Noryo 120 at 10, mostly GET", bucket{Capacity: 120, PerSecond: 10}, 1300, 1.05, 0.005).Reading(8),
		sim.Noryo("Noryo 100 at 100, mostly GET", bucket{Capacity: 100, PerSecond: 100}, 6000, 1.05, 0.005).Reading(9),
		sim.Noryo("Noryo 120 at 10, no profile", bucket{Capacity: 120, PerSecond: 10}, 1500, 1.05, 0.005).Unprofiled(),
		sim.Noryo("Noryo 300 at 25, all GET, no profile", bucket{Capacity: 300, PerSecond: 25}, 3000, 1.10, 0.01).Reading(10).Unprofiled(),
		sim.Noryo("Noryo sandbox, mostly GET, no profile", testserver.NoryoSandbox, 600, 1.05, 0.005).Reading(8).Unprofiled(),
		sim.GitHub("GitHub 120 in 30 s, clock behind", window{Limit: 120, Length: 30 * second, Kind: testserver.Anchored}, -45*second, 900, 1.07, 0.005),
		sim.GitHub("GitHub 500 a minute, aligned", window{Limit: 500, Length: time.Minute}, 7*second, 2500, 1.05, 0.005),
		sim.GitHub("GitHub 1,000 an hour", window{Limit: 1000, Length: time.Hour, Kind: testserver.Anchored}, 0, 2500, 1.01, 0),
		sim.Windowed("IETF anchored", testserver.NewIETF, window{Limit: 60, Length: 5 * second, Kind: testserver.Anchored}, 1000, 1.12, 0.005),
		sim.Windowed("IETF 20 a second", testserver.NewIETF, window{Limit: 20, Length: second}, 1000, 1.12, 0.005),
		sim.Windowed("IETF sliding log", testserver.NewIETF, window{Limit: 100, Length: 10 * second, Kind: testserver.Sliding}, 1500, 1.12, 0.005),
		sim.Windowed("IETF weighted", testserver.NewIETF, window{Limit: 100, Length: 10 * second, Kind: testserver.Weighted}, 1500, 1.12, 0.005),
		sim.Windowed("IETF weighted, 50 a second", testserver.NewIETF, window{Limit: 50, Length: second, Kind: testserver.Weighted}, 2000, 1.12, 0.01),
		sim.Bucketed("Shopify 400 at 20", testserver.NewShopify, bucket{Capacity: 400, PerSecond: 20}, 3000, 1.05, 0.005),
		sim.Bucketed("Shopify 80 at 4", testserver.NewShopify, bucket{Capacity: 80, PerSecond: 4}, 600, 1.05, 0.005),
		sim.Bucketed("OpenAI 60 a minute", testserver.NewOpenAI, bucket{Capacity: 60, PerSecond: 1}, 300, 1.05, 0.005),
		sim.Bucketed("OpenAI 3,000 a minute", testserver.NewOpenAI, bucket{Capacity: 3000, PerSecond: 50}, 8000, 1.10, 0.005),
		sim.Bucketed("silent 10 a second, burst 10", testserver.NewSilent, bucket{Capacity: 10, PerSecond: 10}, 4000, 1.03, 0.005),
		sim.Bucketed("silent 30 a second, burst 5", testserver.NewSilent, bucket{Capacity: 5, PerSecond: 30}, 6000, 1.03, 0.005),
		sim.Bucketed("silent 80 a second, burst 80", testserver.NewSilent, bucket{Capacity: 80, PerSecond: 80}, 10_000, 1.03, 0.005),
		sim.Bucketed("silent 120 a second, burst 30", testserver.NewSilent, bucket{Capacity: 30, PerSecond: 120}, 12_000, 1.03, 0.005),
		sim.Bucketed("silent 1 a second, burst 5", testserver.NewSilent, bucket{Capacity: 5, PerSecond: 1}, 2000, 1.03, 0.02),
		sim.Windowed("silent 50 in each second", testserver.NewSilentWindow, window{Limit: 50, Length: second}, 5000, 1.20, 0.012),
		sim.Windowed("silent 100 in each 10 s", testserver.NewSilentWindow, window{Limit: 100, Length: 10 * second}, 3000, 1.12, 0.02),
	}
}

func TestOtherLimits(t *testing.T) { meetTargets(t, variations()) }
