package client_test

import (
	"flag"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
)

var (
	seeds     = flag.Uint64("seeds", 1, "how many seeds each scenario runs with")
	firstSeed = flag.Uint64("seed", 0, "the seed to start from")
	history   = flag.Bool("history", false, "log the requests accepted and refused in each second of a scenario")
	twice     = flag.Bool("twice", false, "check that each scenario replays exactly")
	torrent   = flag.Bool("torrent", false, "run TestTorrent")
	phases    = flag.Int("phases", 0, "at how many phases of its tick TestKardPhases runs Kard's server")
)

// The scenarios make much garbage and keep little, so the collector can afford to be lazy.
func init() { debug.SetGCPercent(400) }

func meetTargets(t *testing.T, scenarios ...sim.Scenario) {
	for _, scenario := range scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			if testing.Short() && scenario.Job.Calls > 1500 {
				t.Skip("too long for -short")
			}
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				result := try(t, scenario, seed)
				t.Logf("%s, seed %d: %v", scenario.Name, seed, result)
				if *history {
					t.Log(result.Seconds())
				}
				if *twice {
					assert.Equal(t, result.Digest(), try(t, scenario, seed).Digest(), "seed %d", seed)
				}
				assert.NoError(t, scenario.Check(result), "replay it with -seed %d -history", seed)
			}
		})
	}
}

func try(t *testing.T, scenario sim.Scenario, seed uint64) (result sim.Result) {
	synctest.Test(t, func(*testing.T) { result = scenario.Try(seed) })
	return result
}

func TestTargets(t *testing.T) { meetTargets(t, sim.Targets()...) }

func TestVariations(t *testing.T) { meetTargets(t, sim.Variations()...) }

func TestNoryoReads(t *testing.T) { meetTargets(t, sim.NoryoReads()...) }

func TestKardPhases(t *testing.T) { meetTargets(t, sim.KardPhases(*phases)...) }

func TestMessyServers(t *testing.T) { meetTargets(t, sim.Messy()...) }

func TestTorrent(t *testing.T) {
	if !*torrent {
		t.Skip("takes ten seconds; run it with -torrent")
	}
	meetTargets(t, sim.Torrent())
}

func TestProviders(t *testing.T) { meetTargets(t, sim.Providers()...) }

func TestTokenJobs(t *testing.T) { meetTargets(t, sim.TokenJobs()...) }

func TestProviderVariations(t *testing.T) { meetTargets(t, sim.ProviderVariations()...) }

func TestReportedSituations(t *testing.T) { meetTargets(t, sim.Reports()...) }
