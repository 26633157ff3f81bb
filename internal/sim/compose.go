package sim

import (
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

type (
	rules  = testserver.Rules
	bucket = testserver.Bucket
	window = testserver.Window
	period = testserver.Period
)

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute
)

func perSecond(rate float64, burst int) bucket { return bucket{Capacity: burst, PerSecond: rate} }

func aligned(limit int, length time.Duration) window { return window{Limit: limit, Length: length} }

func anchored(limit int, length time.Duration) window {
	return window{Limit: limit, Length: length, Kind: testserver.Anchored}
}

func sliding(limit int, length time.Duration) window {
	return window{Limit: limit, Length: length, Kind: testserver.Sliding}
}

func weighted(limit int, length time.Duration) window {
	return window{Limit: limit, Length: length, Kind: testserver.Weighted}
}

func pause(from, length time.Duration) period { return period{From: from, Until: from + length} }

// Against is a job of POSTs, with no options, against a server that follows the rules.
func Against(r testserver.Rules, calls, workers int) Scenario {
	return Scenario{
		Job: Job{Calls: calls, Workers: workers, URL: OtherURL}, Lifelike: true, Told: r.Limit,
		Server: func(options testserver.Options, phase time.Duration) *testserver.Server {
			phased := r
			if w, isWindow := r.Limit.(window); isWindow {
				// Not in a window's last tenth, which only a client that knew the limit could fill.
				w.Phase = time.Duration(0.9 * phase.Seconds() * float64(w.Length))
				phased.Limit = w
			}
			return testserver.New(phased, options)
		},
	}
}

func styled(style testserver.Style, limit testserver.Limit, calls, workers int) Scenario {
	return Against(rules{Limit: limit, Style: style}, calls, workers)
}

func silent(limit testserver.Limit, calls, workers int) Scenario {
	return styled(testserver.Silent, limit, calls, workers)
}

// served is a job against a server that has no phase.
func served(serve func(testserver.Options) *testserver.Server, job Job) Scenario {
	return Scenario{Job: job, Lifelike: true, Server: func(o testserver.Options, _ time.Duration) *testserver.Server { return serve(o) }}
}

// Target names the scenario, and sets the most time over the ideal and the largest share refused.
func (s Scenario) Target(name string, maxRatio, maxRefused float64) Scenario {
	s.Name, s.MaxRatio, s.MaxRefused = name, maxRatio, maxRefused
	return s
}

func (s Scenario) with(profile client.Option) Scenario { s.Profile = profile; return s }

func (s Scenario) allowing(extra time.Duration) Scenario { s.Allowance = extra; return s }

func (s Scenario) also(check func(Result) error) Scenario {
	s.Also = append(slices.Clip(s.Also), check)
	return s
}

func (s Scenario) roundTrip(latency time.Duration) Scenario { s.Conditions.Latency = latency; return s }

func (s Scenario) working(least, most time.Duration) Scenario {
	s.Conditions.Work = testserver.Span{Min: least, Max: most}
	return s
}

func (s Scenario) noisy(share float64, retryAfter time.Duration) Scenario {
	s.Conditions.Noise = testserver.Noise{Share: share, RetryAfter: retryAfter}
	return s
}

// wasteful makes the noise cost a token.
func (s Scenario) wasteful() Scenario { s.Conditions.Noise.Charged = true; return s }

// doomed spreads that many bad rows evenly through the job, from the first one on.
func (s Scenario) doomed(rows, first int, retryAfter time.Duration) Scenario {
	s.Conditions.DoomedWait, s.Job.Doomed = retryAfter, nil
	for i := range rows {
		s.Job.Doomed = append(s.Job.Doomed, first+i*(s.Job.Calls-first)/rows)
	}
	return s
}

func (s Scenario) changing(at time.Duration, factor float64) Scenario {
	s.Conditions.Changes = append(slices.Clip(s.Conditions.Changes), testserver.Change{At: at, Factor: factor})
	return s
}

func (s Scenario) falselyEmpty(at time.Duration) Scenario { s.Conditions.FalseEmpty = at; return s }

func (s Scenario) writesMayFail() Scenario { s.WritesMayFail = true; return s }

// measuredAgainst takes another scenario's time for the ideal.
func (s Scenario) measuredAgainst(baseline Scenario) Scenario { s.Baseline = &baseline; return s }
