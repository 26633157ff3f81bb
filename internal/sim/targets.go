package sim

import (
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// The URLs of the jobs. No request to them leaves the process.
const (
	KardURL  = "http://kard.test/v2/issuers/" + Account + "/transactions"
	NoryoURL = "http://noryo.test/items"
	OtherURL = "http://api.test/items"
)

// Kard is a job against Kard's ramp, with Kard's profile.
func Kard(name string, limits testserver.KardLimits, calls int, maxRatio, maxRefused float64) Scenario {
	return Scenario{
		Name: name, Profile: client.Kard(), Account: Account, MaxRatio: maxRatio, MaxRefused: maxRefused,
		Job: Job{Calls: calls, Workers: 256, URL: KardURL},
		// The highest fixed rate that is safe from the start.
		Told: perSecond(max(100, limits.Start/1.05), 1),
		Server: func(options testserver.Options, phase time.Duration) *testserver.Server {
			phased := limits
			phased.Phase = phase
			return testserver.NewKard(phased, options)
		},
	}
}

// Noryo is a job against Noryo's bucket, with Noryo's profile.
func Noryo(name string, bucket testserver.Bucket, calls int, maxRatio, maxRefused float64) Scenario {
	return Scenario{
		Name: name, Profile: client.Noryo(), Account: Account, MaxRatio: maxRatio, MaxRefused: maxRefused,
		Job: Job{Calls: calls, Workers: 100, URL: NoryoURL}, Told: bucket,
		Server: func(options testserver.Options, _ time.Duration) *testserver.Server {
			return testserver.NewNoryo(bucket, options)
		},
	}
}

// Windowed is a job with no profile against a server that counts in a window.
func Windowed(name string, serve func(testserver.Window, testserver.Options) *testserver.Server,
	window testserver.Window, calls int, maxRatio, maxRefused float64,
) Scenario {
	return Scenario{
		Name: name, MaxRatio: maxRatio, MaxRefused: maxRefused, Job: Job{Calls: calls, Workers: 32, URL: OtherURL}, Told: window,
		Server: func(options testserver.Options, phase time.Duration) *testserver.Server {
			phased := window
			// The ideal client has any number of workers, and could fill a window in its last instant.
			phased.Phase = time.Duration(0.9 * phase.Seconds() * float64(window.Length))
			return serve(phased, options)
		},
	}
}

// Bucketed is a job with no profile against a server that counts in a bucket.
func Bucketed(name string, serve func(testserver.Bucket, testserver.Options) *testserver.Server,
	bucket testserver.Bucket, calls int, maxRatio, maxRefused float64,
) Scenario {
	return Scenario{
		Name: name, MaxRatio: maxRatio, MaxRefused: maxRefused, Job: Job{Calls: calls, Workers: 32, URL: OtherURL}, Told: bucket,
		Server: func(options testserver.Options, _ time.Duration) *testserver.Server { return serve(bucket, options) },
	}
}

// GitHub is a job against GitHub's kind of limit, on a clock that is off by skew.
func GitHub(name string, window testserver.Window, skew time.Duration, calls int, maxRatio, maxRefused float64) Scenario {
	serve := func(w testserver.Window, o testserver.Options) *testserver.Server {
		return testserver.NewGitHub(w, skew, o)
	}
	s := Windowed(name, serve, window, calls, maxRatio, maxRefused)
	s.Account = "core"
	return s
}

// Unprofiled is the scenario with no options.
func (s Scenario) Unprofiled() Scenario { s.Profile = nil; return s }

// After is the scenario following another job and a pause.
func (s Scenario) After(before Job, pause time.Duration) Scenario {
	s.Before, s.Pause = before, pause
	return s
}

// Reading is the scenario with that many calls in ten made GETs.
func (s Scenario) Reading(reads int) Scenario { s.Job.Reads = reads; return s }

// Targets are the scenarios that the documentation reports.
func Targets() []Scenario {
	var published testserver.KardLimits
	cold := Job{Calls: 20_000, Workers: 256}

	jump := Kard("Kard, 400 RPS jumping to 1,200", testserver.KardLimits{Start: 420}, 24_000, 1.10, 0).
		After(Job{Calls: 16_000, Workers: 256, Offered: 400}, 0)
	jump.Profile, jump.Job.Offered = client.Combine(client.Kard(), client.WithStartRate(400)), 1200

	shared := Noryo("Noryo, another service takes 2 a second", testserver.NoryoSandbox, 600, 1.10, 0.01)
	shared.Neighbour = 2

	return []Scenario{
		Kard("Kard, 20,000 from cold", published, 20_000, 1.05, 0),
		Kard("Kard, 20,000 from cold, no profile", published, 20_000, 1.05, 0).Unprofiled(),
		jump,
		Kard("Kard, 10,000 after five minutes at 20 RPS", published, 10_000, 1.07, 0).After(Job{Calls: 6000, Workers: 8, Offered: 20}, 0),
		Kard("Kard, 10,000 after a two-minute pause", published, 10_000, 1.07, 0).After(cold, 2*time.Minute),
		Kard("Kard, 10,000 after a three-second pause", published, 10_000, 1.15, 0).After(cold, 3*time.Second),
		Kard("Kard, growing only 4% a second", testserver.KardLimits{Growth: 0.04}, 20_000, 1.15, 0.01),
		Kard("Kard, strict one-second windows", testserver.KardLimits{Strict: true}, 20_000, 1.25, 0.01),
		Noryo("Noryo sandbox, all POST", testserver.NoryoSandbox, 600, 1.03, 0),
		Noryo("Noryo sandbox, mostly GET", testserver.NoryoSandbox, 600, 1.03, 0).Reading(9),
		Noryo("Noryo sandbox, all GET", testserver.NoryoSandbox, 600, 1.10, 0.01).Reading(10),
		Noryo("Noryo sandbox, no profile", testserver.NoryoSandbox, 600, 1.05, 0.005).Unprofiled(),
		Noryo("Noryo, untold 500 at 40 a second", testserver.Bucket{Capacity: 500, PerSecond: 40}, 6000, 1.05, 0.005),
		shared,
		GitHub("GitHub style, 300 a minute", testserver.Window{Limit: 300, Length: time.Minute, Kind: testserver.Anchored}, 20*time.Second, 1500, 1.05, 0.005),
		Windowed("IETF, 100 in 10 s", testserver.NewIETF, testserver.Window{Limit: 100, Length: 10 * time.Second}, 1500, 1.12, 0.005),
		Bucketed("Shopify style, 40 at 2 a second", testserver.NewShopify, testserver.Bucket{Capacity: 40, PerSecond: 2}, 400, 1.05, 0.005),
		Bucketed("No headers, 50 a second, burst 20", testserver.NewSilent, testserver.Bucket{Capacity: 20, PerSecond: 50}, 10_000, 1.133, 0.01),
	}
}
