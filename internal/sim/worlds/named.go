package worlds

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Named are worlds on which a pacer easily does far worse than a retry loop. Their Seed is left to the caller.
func Named() []World {
	type (
		rules  = testserver.Rules
		limits = []testserver.Limit
	)
	fixed := func(count int, length time.Duration) testserver.Window {
		return testserver.Window{Limit: count, Length: length, Kind: testserver.Anchored}
	}
	perSecond := func(rate int) testserver.Bucket { return testserver.Bucket{Capacity: rate, PerSecond: float64(rate)} }
	named := func(family, name string, r rules, calls, workers int) World {
		return World{
			Family: family, Notes: []string{name}, Rules: r,
			Job: sim.Job{Calls: calls, Workers: workers}, Conditions: testserver.Options{Latency: 60 * ms},
		}
	}
	overloaded := func(name string, b testserver.Backend, work time.Duration, calls, workers int) World {
		return named(Backends, name, rules{Limit: b, Style: testserver.Gateway}, calls, workers).reading(work)
	}
	waits, states := testserver.RetryAfter, testserver.Express

	rival := named(Rivals, "silent 5 a second, beside a loop of 8 workers", rules{Limit: perSecond(5), Style: testserver.Silent}, 200, 32)
	rival.Rival = 8
	two := named(Several, "two clients on a stated 5 a second", rules{Limit: perSecond(5), Style: testserver.GCRA}, 400, 16)
	two.Clients = 2
	live := named(Bursts, "bursts of 15 every 5 s on a silent 10 a second", rules{Limit: perSecond(10), Style: testserver.Silent}, 300, 300)
	live.Job.Burst, live.Job.Offered = 15, 3
	return []World{
		overloaded("8 slots of 0.25 s, 502 past 16 queued", testserver.Backend{Slots: 8, Queue: 16}, 250*ms, 500, 64),
		overloaded("4 slots of 0.5 s, 504 after 10 s", testserver.Backend{Slots: 4, Timeout: 10 * second}, 500*ms, 1000, 128),
		named("cap on open requests", "8 open, then 502", rules{Limit: testserver.OpenCap(8), Style: testserver.Gateway}, 500, 64).reading(500 * ms),
		rival,
		named("silent window", "silent 100 a minute, exact Retry-After", rules{Limit: fixed(100, minute), Style: waits}, 200, 32),
		named("nested limits", "silent 10 a second, 100 a minute and 1,000 an hour",
			rules{Limit: fixed(10, second), Unstated: limits{fixed(100, minute), fixed(1000, time.Hour)}, Style: waits}, 1100, 32),
		named("nested limits", "stated 10 a second, silent 100 a minute",
			rules{Limit: fixed(10, second), Unstated: limits{fixed(100, minute)}, Style: states}, 300, 32),
		two,
		named("nodes that count apart", "two nodes, each stating 50 a second", rules{Limit: fixed(50, second), Nodes: 2, Style: states}, 3000, 32),
		named("skewed clock", "stated 50 a second, reset 10 s ahead of Date", rules{Limit: fixed(50, second), ResetSkew: 10 * second, Style: states}, 2000, 32),
		live,
	}
}

func (w World) reading(work time.Duration) World {
	w.Job.Reads, w.Conditions.Work = 10, testserver.Span{Min: work, Max: work}
	return w
}
