package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// simulationTimeout is real time. A client that spins stops the virtual clock for good.
const simulationTimeout = time.Minute

// simulation is one run in virtual time, by index into a suite's scenarios and clients.
type simulation struct {
	Suite               suiteName
	Scenario, Contender int
	Seed                uint64
}

func (s simulation) parts() (sim.Scenario, contender) {
	return suites[s.Suite].scenarios()[s.Scenario], suites[s.Suite].clients[s.Contender]
}

// run uses a child process, because synctest needs a *testing.T, and the only
// way for a command to get one ends in os.Exit.
func (s simulation) run() (result sim.Result, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), simulationTimeout)
	defer cancel()
	// Virtual time runs fastest on one thread, and the children run side by side.
	c, err := startChild(ctx, simulatorRole, "GOMAXPROCS=1", "GOGC=400")
	if err != nil {
		return result, err
	}
	defer c.stop()
	if err := errors.Join(c.Encode(s), c.Decode(&result)); err != nil {
		if ctx.Err() != nil {
			return sim.Result{CutOff: true}, nil
		}
		scenario, contender := s.parts()
		return result, fmt.Errorf("%s with %s: %w", scenario.Name, contender.name, err)
	}
	return result, nil
}

func simulator(input *json.Decoder, output *json.Encoder) error {
	var s simulation
	if err := input.Decode(&s); err != nil {
		return err
	}
	scenario, contender := s.parts()
	play := func(t *testing.T) {
		result := scenario.Run(s.Seed, func(base http.RoundTripper) []*http.Client {
			return []*http.Client{contender.connect(setting{base, tell(scenario.Told), scenario.Profile, scenario.Tokens, scenario.ToldEach})}
		})
		if err := output.Encode(result); err != nil {
			t.Fatal(err)
		}
	}
	everyTest := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everyTest, []testing.InternalTest{{Name: "simulation", F: func(t *testing.T) { synctest.Test(t, play) }}}, nil, nil)
	return nil
}
