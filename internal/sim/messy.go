package sim

import (
	"fmt"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Messy are servers whose refusals mislead, and limits that nothing states.
func Messy() []Scenario {
	var all []Scenario
	hundred, told := silent(perSecond(100, 100), 10_000, 64), client.WithRate(100, 10)
	for _, c := range []struct {
		name           string
		base           Scenario
		ratio, refused float64
	}{{"", hundred, 1.265, 0.02}, {", WithRate", hundred.with(told), 1.265, 0.02}, {", Noryo", noryo(perSecond(100, 100), 10_000, 64), 1.15, 0.01}} {
		all = append(all,
			c.base.doomed(1, 500, minute).Target("1 bad row told to wait 60 s"+c.name, c.ratio, c.refused),
			c.base.doomed(10, 500, minute).Target("10 bad rows told to wait 60 s"+c.name, c.ratio, c.refused),
			c.base.doomed(10, 500, 5*second).Target("10 bad rows told to wait 5 s"+c.name, c.ratio, c.refused))
	}
	airtable := Against(rules{Limit: sliding(5, second), Style: testserver.Silent, Ban: testserver.Ban{For: 30 * second}}, 2000, 16)
	nginx := styled(testserver.Nginx, perSecond(10, 10), 2000, 32)
	return append(all,
		hundred.noisy(0.01, 0).Target("1% random 429s", 1.265, 0.04),
		hundred.noisy(0.05, 0).Target("5% random 429s", 1.32, 0.04),
		hundred.noisy(0.01, 0).with(told).Target("1% random 429s, WithRate", 1.265, 0.04),
		hundred.noisy(0.05, 0).with(told).Target("5% random 429s, WithRate", 1.32, 0.04),
		hundred.noisy(0.02, 0).changing(50*second, 1.0/3).Target("2% random 429s, and the limit falls to a third", 1.32, 0.06),
		strays(10_000, 64, pause(5*second, minute), pause(20*second, minute)).Target("No limit, two stray waits of 60 s", 1.1, 0),
		spent(anchored(100, time.Hour), 20_000, 64).Target("100 an hour", Unbounded, 0.01),
		airtable.Target("A 30 s lockout past 5 a second", 1.76, 0.10),
		airtable.with(client.WithRate(5, 1)).Target("A 30 s lockout past 5 a second, WithRate", 1.375, 0.10),
		banning(testserver.Silent, perSecond(10, 10), testserver.Ban{For: minute, Extends: true}, 2000, 32).Target("A 60 s ban that each request extends", 5.5, 0.10),
		capped(testserver.Silent, 20, 200*ms, 800*ms, 4000, 100).Target("20 open at once", 1.21, 0.04),
		capped(testserver.RetryAfter, 52, 500*ms, 3500*ms, 3000, 200).Target("52 open at once, slow answers", 1.21, 0.04),
		banning(testserver.RetryAfter, testserver.OpenCap(100), testserver.Ban{For: minute}, 5000, 500).working(second, 3*second).
			also(atMostBans(4)).Target("A 60 s ban past 100 open, 500 workers", Unbounded, Unbounded),
		rising(perSecond(5, 5), 200*second, 10, 32).Target("The limit rises tenfold from 5 a second", Unbounded, 0.03),
		nginx.Reading(10).Target("A bare 503, reads", 1.32, 0.08),
		nginx.Reading(5).writesMayFail().Target("A bare 503, half writes", 1.32, 0.08),
		silent(sliding(60, minute), 3000, 32).Target("Silent sliding, 60 a minute", 1.32, 0.04),
		silent(sliding(100, 10*second), 5000, 32).Target("Silent sliding, 100 in 10 s", 1.32, 0.04),
		silent(sliding(1000, minute), 15_000, 32).Target("Silent sliding, 1,000 a minute", 1.32, 0.04),
		silent(perSecond(10, 10), 6000, 1000).working(27*second, 33*second).Target("Silent 10 a second, 30 s answers", 1.65, 0.06),
		counting(testserver.WholeWindow, weighted(100, 10*second), 4000, 32).Target("A sliding window that counts refusals", 1.375, 0.08),
		styled(testserver.CardIssuer, perSecond(20, 20), 2000, 32).Target("A 429 that says issuer", 1.21, 0.04),
	)
}

// Torrent is a silent limit so high that its scenario takes seconds of CPU.
// The ramp starts just below it, since the climb from 100 a second would take 400,000 calls.
func Torrent() Scenario {
	return silent(perSecond(20_000, 2000), 200_000, 2500).with(client.WithStartRate(18_000)).Target("Silent 20,000 a second", 1.65, 0.02)
}

// KardPhases are Kard's hardest scenarios with the server's tick at evenly spaced points of a second.
func KardPhases(phases int) (all []Scenario) {
	for i := range phases {
		phase := time.Duration(i) * second / time.Duration(phases)
		for _, s := range []Scenario{kardJump(0).Target("jump", 1.10, 0), kardAfar("afar")} {
			serve := s.Server
			s.Name += fmt.Sprint(" at ", phase)
			s.Server = func(options testserver.Options, _ time.Duration) *testserver.Server { return serve(options, phase) }
			all = append(all, s)
		}
	}
	return all
}

func noryo(limit bucket, calls, workers int) Scenario {
	s := Noryo("", limit, calls, 0, 0)
	s.Job.Workers, s.Lifelike = workers, true
	return s
}

// strays has no limit, so it is measured against the same client on a server with no strays.
func strays(calls, workers int, waits ...period) Scenario {
	calm := silent(testserver.NoLimit, calls, workers)
	s := calm.measuredAgainst(calm)
	s.Conditions.Strays = waits
	return s
}

// spent is a job far larger than a quota whose window outlasts the client's wait limit.
func spent(quota window, calls, workers int) Scenario {
	return styled(testserver.RetryAfter, quota, calls, workers).writesMayFail().also(failsAtOnce(quota))
}

func banning(style testserver.Style, limit testserver.Limit, ban testserver.Ban, calls, workers int) Scenario {
	return Against(rules{Limit: limit, Style: style, Ban: ban}, calls, workers)
}

// capped is measured against a client that is told the cap.
func capped(style testserver.Style, open int, least, most time.Duration, calls, workers int) Scenario {
	s := styled(style, testserver.OpenCap(open), calls, workers).working(least, most)
	return s.measuredAgainst(s.with(client.WithMaxInFlight(open)))
}

// recovery is how long the client has to find a limit again.
const recovery = 2 * minute

// rising has just enough calls to show the rate for 30 s, once the time to find it is over.
func rising(limit bucket, at time.Duration, factor float64, workers int) Scenario {
	watched := pause(at+recovery, 30*second)
	calls := limit.PerSecond * (at.Seconds() + factor*(watched.Until-at+5*second).Seconds())
	return silent(limit, int(calls), workers).changing(at, factor).also(reaches(0.82*factor*limit.PerSecond, watched))
}

func counting(style testserver.Style, limit window, calls, workers int) Scenario {
	return Against(rules{Limit: limit, Style: style, CountsRefusals: true}, calls, workers).also(neverIdle(limit.Length - second))
}

// service makes steady calls with a 2 s deadline through a client of its own, for as long as a batch spends the same key.
func service(limit bucket, rate float64, calls, batchWorkers int) Scenario {
	s := noryo(limit, limit.Capacity+int(float64(calls)/rate*(limit.PerSecond-rate)), batchWorkers)
	s.Beside, s.Apart = Job{Calls: calls, Workers: 16, Offered: rate, Deadline: 2 * second, URL: NoryoURL}, true
	return s.also(besideWaits(0.98, 200*ms))
}

// kardJump is Kard's worked example, met by a client that is not told the rate that the
// server starts from. The calls before the jump last a minute, with the climb to 400 a second.
func kardJump(serverStart float64) Scenario {
	s := Kard("", testserver.KardLimits{Start: serverStart}, 24_000, 0, 0).After(Job{Calls: 20_000, Workers: 256, Offered: 400, Steady: true}, 0)
	s.Job.Offered = 1200
	return s
}

// kardAfar cannot be held to the 1.05 of a nearer server. Travel that varies by 0.3 s makes
// the server miscount each second, and a client with no margin for that is refused.
func kardAfar(name string) Scenario {
	s := Kard(name, testserver.KardLimits{}, 20_000, 1.07, 0).roundTrip(600 * ms)
	s.Job.Workers = 1024
	return s
}
