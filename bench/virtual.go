package main

import (
	"cmp"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenpace-go/evenpace/internal/sim"
)

type suiteName string

const (
	cleanSuite    suiteName = "clean"
	messySuite    suiteName = "messy"
	providerSuite suiteName = "providers"
	tokenSuite    suiteName = "tokens"
	librarySuite  suiteName = "libraries"
)

// suite is a table of jobs in virtual time.
type suite struct {
	title     string
	scenarios func() []sim.Scenario
	clients   []contender
	// meanTarget, if set, bounds the geometric mean of the time over the ideal.
	meanTarget float64
}

var suites = map[suiteName]suite{
	cleanSuite:    {"Clean limiters", sim.Targets, contenders, 0},
	messySuite:    {"Messy servers", func() []sim.Scenario { return append(sim.Messy(), sim.Torrent()) }, contenders, 0},
	providerSuite: {"Providers", sim.Providers, contenders, 0},
	tokenSuite:    {"Limits in tokens", sim.TokenJobs, tokenContenders, 0},
	librarySuite:  {"Limiters that others wrote, in virtual time", libraryScenarios, contenders, 1.04},
}

func virtualSection(name suiteName) section {
	return section{string(name), func(b *bench) error { return b.virtual(name) }}
}

func (b *bench) virtual(name suiteName) error {
	s := suites[name]
	b.paragraph("## %s", s.title)
	b.paragraph("evenpace's figures are the worst of %d seeded runs, and its target must hold in all. A peer's are from the first seed.", b.seeds)
	table := b.startComparison(b.field(s.clients))
	defer table.end()
	for index, scenario := range s.scenarios() {
		if !b.match.MatchString(scenario.Name) {
			continue
		}
		results, err := b.simulateAll(name, index, len(table.clients))
		if err != nil {
			return err
		}
		scores := make([]score, len(results))
		for i, runs := range results {
			for _, r := range runs {
				refused := float64(r.Refused) / float64(scenario.Before.Calls+scenario.Job.Calls+scenario.Beside.Calls)
				scores[i] = scores[i].worst(score{r.Ratio(), refused, r.Lost, r.CutOff})
			}
		}
		var miss error
		var ideal time.Duration
		for _, r := range results[0] {
			miss, ideal = cmp.Or(miss, scenario.Check(r)), ideal+r.Ideal/time.Duration(b.seeds)
			b.traceSeconds(scenario.Name, r.History)
		}
		table.add(scenario.Name, ideal, goalOf(scenario, results[0][0]), miss, scores)
	}
	if s.meanTarget > 0 {
		table.addMean(s.meanTarget)
	}
	return nil
}

func goalOf(scenario sim.Scenario, r sim.Result) string {
	goal := target{scenario.MaxRatio, scenario.MaxRefused}.String()
	if spare := scenario.Allowance + r.Obeyed; spare > 0 {
		goal += ", " + grouped(int(spare.Seconds())) + " s more"
	}
	return goal
}

// simulateAll returns one scenario's results, by client and then by seed.
func (b *bench) simulateAll(name suiteName, scenario, clients int) ([][]sim.Result, error) {
	results := make([][]sim.Result, clients)
	var runs errgroup.Group
	runs.SetLimit(runtime.NumCPU())
	// The peers go first, since the slowest run is usually one of theirs.
	for contender := clients - 1; contender >= 0; contender-- {
		results[contender] = make([]sim.Result, 1)
		if contender == 0 {
			results[contender] = make([]sim.Result, b.seeds)
		}
		for seed := range results[contender] {
			runs.Go(func() (err error) {
				results[contender][seed], err = simulation{name, scenario, contender, uint64(seed)}.run()
				return err
			})
		}
	}
	return results, runs.Wait()
}
