package storetest

import (
	"flag"
	"testing"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

var (
	survey  = flag.Bool("survey", false, "take a fleet through every scenario of one process, at that process's targets")
	members = flag.Int("members", 4, "the size of the fleet in TestSurvey")
)

// A fleet hears of refusals later than one process does, so its bounds are wider.
func TestMessyServers(t *testing.T) {
	silent := func(limit testserver.Limit, calls int) sim.Scenario {
		return sim.Against(testserver.Rules{Limit: limit, Style: testserver.Silent}, calls, 32)
	}
	noisy, badRows := silent(bucket{Capacity: 50, PerSecond: 50}, 3000), silent(bucket{Capacity: 50, PerSecond: 50}, 3000)
	noisy.Conditions.Noise.Share = 0.03
	badRows.Conditions.DoomedWait, badRows.Job.Doomed = time.Minute, []int{300, 900, 1500}
	fivePerSecond := window{Limit: 5, Length: time.Second, Kind: testserver.Sliding}
	lockout := sim.Against(testserver.Rules{Limit: fivePerSecond, Style: testserver.Silent, Ban: testserver.Ban{For: 30 * time.Second}}, 1500, 16)
	playLong(t, map[string]scenario{
		"random refusals": shares(noisy.Target("", 1.76, 0.12), 4, nil),
		"bad rows":        shares(badRows.Target("", 1.65, 0.08), 4, nil),
		"a lockout":       shares(lockout.Target("", 3.3, 0.12), 1, nil),
		"a silent window": shares(silent(window{Limit: 100, Length: 10 * time.Second, Kind: testserver.Sliding}, 1500).Target("", 1.76, 0.12), 4, nil),
	})
}

func TestSurvey(t *testing.T) {
	if !*survey {
		t.Skip("it reports figures, and not all are met; run it with -survey")
	}
	scenarios := map[string]scenario{}
	for _, list := range [][]sim.Scenario{sim.Targets(), sim.Messy(), sim.Providers(), sim.TokenJobs()} {
		for _, job := range list {
			scenarios[job.Name] = shares(job, *members, nil)
		}
	}
	play(t, openMemory, scenarios)
}
