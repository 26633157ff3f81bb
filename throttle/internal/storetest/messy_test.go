package storetest

import (
	"flag"
	"testing"

	"github.com/evenpace-go/evenpace/internal/sim"
)

var (
	survey  = flag.Bool("survey", false, "take a fleet through every scenario of one process, at that process's targets")
	members = flag.Int("members", 4, "the size of the fleet in TestSurvey")
)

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
