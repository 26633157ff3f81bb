package set_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
	limitset "github.com/evenpace-go/evenpace/internal/limit/set"
)

var record = flag.Bool("record", false, "rewrite testdata/traces.txt")

// server decides a request that arrives at a time in seconds.
type server func(now float64) limit.Outcome

func bucketServer(size, perSecond float64, stated bool) server {
	level, at := size, 0.0
	return func(now float64) (outcome limit.Outcome) {
		level, at = min(size, level+(now-at)*perSecond), now
		if outcome.Succeeded = level >= 1; outcome.Succeeded {
			level--
		} else {
			outcome.Result = limit.Refused
		}
		if stated {
			outcome.Readings = []limit.Reading{{Name: "bucket", Limit: size, Remaining: math.Floor(level)}}
		}
		return outcome
	}
}

func windowServer(size, length float64) server {
	used, end := 0.0, length*0.6
	return func(now float64) (outcome limit.Outcome) {
		for now >= end {
			used, end = 0, end+length
		}
		reading := limit.Reading{Name: "window", Limit: size, Reset: limit.Seconds(math.Ceil(end - now)), Precision: 1}
		if outcome.Succeeded = used < size; outcome.Succeeded {
			used++
		} else {
			outcome.Result, outcome.RetryAfter = limit.Refused, reading.Reset
		}
		reading.Remaining = size - used
		outcome.Readings = []limit.Reading{reading}
		return outcome
	}
}

// trace plays 32 workers against a server for a minute, with round trips of
// about 60 ms. It returns what was sent and refused in each five seconds.
func trace(config limit.Config, serve server) string {
	type flight struct {
		due     limit.Instant
		ticket  limit.Ticket
		outcome *limit.Outcome
	}
	var (
		flights       []flight
		sent, refused [12]int
		now           limit.Instant
	)
	config.WaitLimit, config.Slack = 900, 0.025
	set, random := limitset.New(0, &config), rand.New(rand.NewPCG(1, 2))
	oneWay := func() limit.Instant { return now.Add(limit.Seconds(0.015 + 0.03*random.Float64())) }
	for now < 60 {
		next := limit.Instant(60)
		for len(flights) < 32 {
			granted, ticket, wait := set.Take(now, 1, limit.Demand{})
			if granted == 0 {
				next = now.Add(wait + 1e-9)
				break
			}
			sent[int(now/5)]++
			flights = append(flights, flight{due: oneWay(), ticket: ticket})
		}
		first := slices.IndexFunc(flights, func(f flight) bool {
			return !slices.ContainsFunc(flights, func(other flight) bool { return other.due < f.due })
		})
		if first < 0 || flights[first].due > next {
			now = next
			continue
		}
		f := &flights[first]
		if now = f.due; f.outcome == nil {
			outcome := serve(float64(now))
			f.due, f.outcome = oneWay(), &outcome
			continue
		}
		if f.outcome.Result == limit.Refused {
			refused[int(f.ticket.At/5)]++
		}
		f.outcome.RoundTrip = now.Sub(f.ticket.At)
		set.Observe(now, f.ticket, *f.outcome)
		flights = slices.Delete(flights, first, first+1)
	}
	return fmt.Sprint("sent ", sent, " refused ", refused)
}

// The traces pin what the models do together. A change that means to alter one
// records them again, and its diff shows how much.
func TestTraces(t *testing.T) {
	kard := limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: 1}
	guess := kard
	guess.Provisional = true
	var traces strings.Builder
	for _, row := range []struct {
		name   string
		config limit.Config
		serve  server
	}{
		{"ramp", limit.Config{Ramp: kard}, bucketServer(1000, 1000, false)},
		{"ramp above the limit", limit.Config{Ramp: kard}, bucketServer(50, 150, false)},
		{"known rate", limit.Config{Rate: 50, Burst: 20}, bucketServer(20, 50, false)},
		{"ceiling", limit.Config{Ramp: guess, MaxRate: 130}, bucketServer(1000, 1000, false)},
		{"stated bucket", limit.Config{Ramp: guess}, bucketServer(60, 5, true)},
		{"large stated bucket", limit.Config{Ramp: guess}, bucketServer(500, 40, true)},
		{"stated window", limit.Config{Ramp: guess}, windowServer(100, 10)},
		{"silent bucket", limit.Config{Ramp: guess}, bucketServer(20, 50, false)},
		{"small silent bucket", limit.Config{Ramp: guess}, bucketServer(5, 2, false)},
	} {
		fmt.Fprintf(&traces, "%s: %s\n", row.name, trace(row.config, row.serve))
	}
	const path = "testdata/traces.txt"
	if *record {
		require.NoError(t, os.WriteFile(path, []byte(traces.String()), 0o644))
	}
	recorded, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(recorded), traces.String())
}
