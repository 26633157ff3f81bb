package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// simulationTimeout is real time. A client that spins stops the virtual clock for good.
const simulationTimeout = 2 * time.Minute

// simulation is one run in virtual time, by index into sim.Targets and contenders.
type simulation struct {
	Scenario, Contender int
	Seed                uint64
}

// toldLimits go by the start of a scenario's name. The first match counts.
var toldLimits = []struct {
	prefix string
	limit  toldLimit
}{
	{"Kard, 400 RPS", toldLimit{count: 400, per: time.Second}},
	{"Kard", toldLimit{count: 100, per: time.Second}},
	{"Noryo sandbox", bucketOf(60, 5)},
	{"Noryo, untold 500 at 40", bucketOf(500, 40)},
	{"Noryo, another service takes 2", bucketOf(60, 3)},
	{"GitHub style, 300 a minute", toldLimit{count: 300, per: time.Minute, shape: fixedWindow}},
	{"IETF, 100 in 10 s", toldLimit{count: 100, per: 10 * time.Second, shape: fixedWindow}},
	{"Shopify style, 40 at 2", bucketOf(40, 2)},
	{"No headers, 50 a second, burst 20", bucketOf(20, 50)},
}

func limitOf(scenario sim.Scenario) (toldLimit, error) {
	for _, told := range toldLimits {
		if strings.HasPrefix(scenario.Name, told.prefix) {
			return told.limit, nil
		}
	}
	return toldLimit{}, fmt.Errorf("toldLimits has no entry for %q", scenario.Name)
}

// run uses a child process, because synctest needs a *testing.T, and the only
// way for a command to get one ends in os.Exit.
func (s simulation) run() (result sim.Result, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), simulationTimeout)
	defer cancel()
	// Virtual time runs fastest on one thread, and the children run side by side.
	c, err := startChild(ctx, simulatorRole, "GOMAXPROCS=1")
	if err != nil {
		return result, err
	}
	defer c.stop()
	if err := errors.Join(c.Encode(s), c.Decode(&result), ctx.Err()); err != nil {
		return result, fmt.Errorf("%s with %s: %w", sim.Targets()[s.Scenario].Name, contenders[s.Contender].name, err)
	}
	return result, nil
}

func simulator(input *json.Decoder, output *json.Encoder) error {
	var s simulation
	if err := input.Decode(&s); err != nil {
		return err
	}
	scenario := sim.Targets()[s.Scenario]
	limit, err := limitOf(scenario)
	if err != nil {
		return err
	}
	play := func(t *testing.T) {
		result := scenario.Run(s.Seed, func(base http.RoundTripper) []*http.Client {
			return []*http.Client{contenders[s.Contender].connect(setting{base, limit, scenario.Profile})}
		})
		if err := output.Encode(result); err != nil {
			t.Fatal(err)
		}
	}
	everyTest := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(everyTest, []testing.InternalTest{{Name: "simulation", F: func(t *testing.T) { synctest.Test(t, play) }}}, nil, nil)
	return nil
}
