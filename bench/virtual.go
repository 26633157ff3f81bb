package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// suite is a list of jobs in virtual time, each with its own target.
type suite struct {
	title     string
	scenarios []sim.Scenario
}

func suites() []suite {
	return []suite{
		{"Kard, Noryo and clean limits", slices.Concat(sim.Targets(), sim.Variations(), sim.NoryoReads())},
		{"Silent and messy servers", append(sim.Messy(), sim.Torrent())},
		{"Providers", slices.Concat(sim.Providers(), sim.ProviderVariations(), sim.Reports())},
		{"Language models", sim.TokenJobs()},
		{"Limiters that others wrote", libraryScenarios()},
	}
}

func scenarioNamed(name string) (sim.Scenario, error) {
	for _, s := range suites() {
		if i := slices.IndexFunc(s.scenarios, func(s sim.Scenario) bool { return s.Name == name }); i >= 0 {
			return s.scenarios[i], nil
		}
	}
	return sim.Scenario{}, fmt.Errorf("there is no job %q", name)
}

// compared are the jobs that the peers run too.
var compared = []string{
	"Kard, 20,000 from cold",
	"Kard, 400 RPS jumping to 1,200",
	"Noryo sandbox, all POST",
	"GitHub style, 300 a minute",
	"No headers, 50 a second, burst 20",
	"1 bad row told to wait 60 s",
	"5% random 429s",
	"A 30 s lockout past 5 a second",
	"20 open at once",
}

func (b *bench) peers() error {
	b.paragraph("## Beside other clients")
	table := b.startComparison(b.field())
	defer table.end()
	for _, name := range slices.DeleteFunc(slices.Clone(compared), func(name string) bool { return !b.match.MatchString(name) }) {
		scenario, err := scenarioNamed(name)
		if err != nil {
			return err
		}
		var runs []simulation
		for contender := range table.clients {
			runs = append(runs, simulation{name, contender, b.seed})
		}
		results, err := simulateAll(runs)
		if err != nil {
			return err
		}
		var scores []score
		for _, r := range results {
			scores = append(scores, scoreOf(scenario, r))
		}
		b.traceSeconds(name, results[0].History)
		table.add(name, scenario.Check(results[0]), scores)
	}
	return nil
}

func scoreOf(s sim.Scenario, r sim.Result) score {
	return score{r.Ratio(), float64(r.Refused) / float64(s.Before.Calls+r.Calls), r.Lost, r.CutOff}
}

// targets sums up each suite. Its means leave out the jobs whose target has no bound, or allows for a wait.
func (b *bench) targets() error {
	b.paragraph("## Jobs with a target")
	b.tableHead("Servers", "Jobs", "Meet their target", "Mean time", "Mean refused")
	var misses []string
	for _, s := range suites() {
		scenarios := slices.DeleteFunc(s.scenarios, func(job sim.Scenario) bool { return !b.match.MatchString(s.title + ": " + job.Name) })
		var runs []simulation
		for _, scenario := range scenarios {
			runs = append(runs, simulation{Job: scenario.Name, Seed: b.seed})
		}
		results, err := simulateAll(runs)
		if err != nil {
			return err
		}
		var logs, refused, timed float64
		missedBefore := len(misses)
		for i, r := range results {
			miss := scenarios[i].Check(r)
			if b.verdict(miss == nil); miss != nil {
				misses = append(misses, missed(scenarios[i].Name, miss))
			}
			if scenarios[i].MaxRatio != sim.Unbounded && scenarios[i].Allowance+r.Obeyed == 0 {
				logs, refused, timed = logs+math.Log(r.Ratio()), refused+scoreOf(scenarios[i], r).Refused, timed+1
			}
			b.traceSeconds(scenarios[i].Name, r.History)
		}
		if len(runs) > 0 {
			timed = max(1, timed)
			b.row(s.title, grouped(len(runs)), grouped(len(runs)-len(misses)+missedBefore), fmt.Sprintf("%.3f", math.Exp(logs/timed)), percent(refused/timed))
		}
	}
	b.endBlock()
	b.listMisses(misses)
	return nil
}

func missed(job string, miss error) string {
	return job + ": " + strings.ReplaceAll(miss.Error(), "\n", "; ")
}

func (b *bench) listMisses(misses []string) {
	if len(misses) > 0 {
		b.paragraph("Where evenpace misses its target:\n\n- %s", strings.Join(misses, "\n- "))
	}
}

func simulateAll(runs []simulation) ([]sim.Result, error) {
	results := make([]sim.Result, len(runs))
	var running errgroup.Group
	running.SetLimit(runtime.NumCPU())
	for i, run := range runs {
		running.Go(func() (err error) {
			results[i], err = run.run()
			return err
		})
	}
	return results, running.Wait()
}
