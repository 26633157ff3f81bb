package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// simulationTimeout is real time. A client that spins stops the virtual clock for good.
const simulationTimeout = time.Minute

// simulation is one run of a job in virtual time, by a client's index in contenders.
type simulation struct {
	Job       string
	Contender int
	Seed      uint64
}

func (s simulation) run() (result sim.Result, err error) {
	if err = ask(simulatorRole, s, &result); errors.Is(err, context.DeadlineExceeded) {
		return sim.Result{CutOff: true}, nil
	}
	return result, err
}

// ask has a child process run a simulation, because synctest needs a
// *testing.T, and the only way for a command to get one ends in os.Exit.
func ask[Result sim.Result | servedByBoth](as role, s simulation, result *Result) error {
	ctx, cancel := context.WithTimeout(context.Background(), simulationTimeout)
	defer cancel()
	// Virtual time runs fastest on one thread, and the children run side by side.
	c, err := startChild(ctx, as, "GOMAXPROCS=1", "GOGC=400")
	if err != nil {
		return err
	}
	defer c.stop()
	if err := errors.Join(c.Encode(s), c.Decode(result)); err != nil {
		return fmt.Errorf("%s with %s: %w", s.Job, contenders[s.Contender].name, cmp.Or(ctx.Err(), err))
	}
	return nil
}

// answer is the child's side of ask.
func answer[Result sim.Result | servedByBoth](input *json.Decoder, output *json.Encoder, play func(simulation) (Result, error)) error {
	var s simulation
	if err := input.Decode(&s); err != nil {
		return err
	}
	virtually := func(t *testing.T) {
		synctest.Test(t, func(*testing.T) {
			result, err := play(s)
			if err == nil {
				err = output.Encode(result)
			}
			if err != nil {
				log.Fatal(err)
			}
		})
	}
	everyTest := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everyTest, []testing.InternalTest{{Name: "simulation", F: virtually}}, nil, nil)
	return nil
}

func (s simulation) play() (sim.Result, error) {
	scenario, err := scenarioNamed(s.Job)
	if err != nil {
		return sim.Result{}, err
	}
	return scenario.Run(s.Seed, func(base http.RoundTripper) []*http.Client {
		return []*http.Client{contenders[s.Contender].connect(setting{base, scenario.Told, scenario.Profile})}
	}), nil
}
