package main

import (
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/internal/sim"
)

func (b *bench) virtual() error {
	b.paragraph("## Virtual time")
	b.describeContenders()
	b.paragraph("Round trips are 40 to 80 ms, and vary by half. Each figure is the worst of %d seeded runs, and the target must hold in all. "+
		"The ideal is a client that sees the server's counters, starting from the state that each client's own earlier traffic left; "+
		"the column shows evenpace's, as a mean. Refusals and abandoned calls include that earlier traffic, and refusals include another service's. "+
		"A client can beat the ideal only by abandoning calls or by crowding that service out.", b.seeds)
	table := b.startComparison()
	defer table.end()
	for index, scenario := range sim.Targets() {
		if !b.match.MatchString(scenario.Name) {
			continue
		}
		results, err := b.simulateAll(index)
		if err != nil {
			return err
		}
		scores := make([]score, len(results))
		for i, runs := range results {
			for _, r := range runs {
				refused := float64(r.Refused) / float64(scenario.Before.Calls+scenario.Job.Calls)
				scores[i] = scores[i].worst(score{r.Ratio(), refused, r.Lost})
			}
		}
		met, ideal := true, time.Duration(0)
		for _, r := range results[0] {
			met, ideal = met && scenario.Check(r) == nil, ideal+r.Ideal/time.Duration(b.seeds)
		}
		table.add(scenario.Name, ideal, target{scenario.MaxRatio, scenario.MaxRefused}, met, scores)
	}
	return nil
}

// simulateAll returns one scenario's results, by contender and then by seed.
func (b *bench) simulateAll(scenario int) ([][]sim.Result, error) {
	results := make([][]sim.Result, len(b.contenders()))
	var runs errgroup.Group
	runs.SetLimit(runtime.NumCPU())
	for contender := range results {
		results[contender] = make([]sim.Result, b.seeds)
		for seed := range b.seeds {
			runs.Go(func() (err error) {
				results[contender][seed], err = simulation{scenario, contender, seed}.run()
				return err
			})
		}
	}
	return results, runs.Wait()
}
