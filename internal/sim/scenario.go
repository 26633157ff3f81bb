package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// Scenario is a job, a server, and the target that the client must meet.
type Scenario struct {
	Name    string
	Profile client.Option
	// Server gets a phase below one second, to vary where its clock ticks.
	Server  func(options testserver.Options, phase time.Duration) *testserver.Server
	Account string
	// Before runs first and is not timed. Pause follows it.
	Before Job
	Pause  time.Duration
	Job    Job
	// Neighbour is the requests a second that another service makes on the key.
	Neighbour float64

	MaxRatio, MaxRefused float64
}

// Result is what one run measured. Counts cover the whole run, and times only the job.
type Result struct {
	testserver.Stats
	Elapsed, Ideal time.Duration
	// Lost counts the calls that did not end in a 2xx, and Repeated the writes applied twice.
	Lost, Repeated int
	// Writes is how many should have been applied, and Calls how many the job made.
	Writes, Calls int
	History       []testserver.Second
}

// Ratio is the time over the ideal.
func (r Result) Ratio() float64 { return r.Elapsed.Seconds() / r.Ideal.Seconds() }

// RefusedShare is the refusals over the job's calls.
func (r Result) RefusedShare() float64 { return float64(r.Refused) / float64(r.Calls) }

// Run plays the scenario through the clients that connect builds over a base
// transport. The seed picks a round trip from 40 to 80 ms, and the phase. It
// sleeps for as long as the job takes, so call it in virtual time.
func (s Scenario) Run(seed uint64, connect func(base http.RoundTripper) []*http.Client) Result {
	random := rand.New(rand.NewPCG(seed, 2))
	latency := 40*time.Millisecond + time.Duration(random.Int64N(int64(40*time.Millisecond)))
	server := s.Server(testserver.Options{Latency: latency, Seed: seed}, time.Duration(random.Int64N(int64(time.Second))))
	base := testserver.Direct{Handler: server}
	clients := connect(base)

	result := Result{Writes: s.Before.Writes() + s.Job.Writes(), Calls: s.Job.Calls}
	s.Before.URL, s.Before.Name = s.Job.URL, "before"
	result.Lost = s.Before.Run(clients...)
	time.Sleep(s.Pause)

	result.Ideal = server.Ideal(testserver.Demand{Account: s.Account, Calls: s.Job.Calls, Offered: s.Job.Offered, Others: s.Neighbour})
	stopNeighbour := s.startNeighbour(&http.Client{Transport: base})
	started := time.Now()
	result.Lost += s.Job.Run(clients...)
	result.Elapsed = time.Since(started)
	stopNeighbour()

	result.Stats, result.History = server.Stats(), server.History()
	seen := map[string]bool{}
	for _, write := range server.Ledger() {
		if seen[write.Body] {
			result.Repeated++
		}
		seen[write.Body] = true
	}
	return result
}

// startNeighbour reads at a steady rate, with no regard for the limit.
func (s Scenario) startNeighbour(hc *http.Client) (stop func()) {
	if s.Neighbour == 0 {
		return func() {}
	}
	reads := Job{URL: s.Job.URL, Name: "neighbour", Reads: 10}
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(time.Duration(float64(time.Second) / s.Neighbour))
		defer ticker.Stop()
		for n := 0; ; n++ {
			select {
			case <-done:
				return
			case <-ticker.C:
				running.Go(func() { Succeeds(hc, reads.Request(n)) })
			}
		}
	})
	return func() { close(done); running.Wait() }
}

// Check returns every way in which a result misses the scenario's target.
func (s Scenario) Check(r Result) error {
	var misses []error
	if r.Lost > 0 || r.Repeated > 0 || r.Early > 0 || r.Applied != r.Writes {
		misses = append(misses, fmt.Errorf("%d lost, %d repeated, %d retried early, %d of %d applied", r.Lost, r.Repeated, r.Early, r.Applied, r.Writes))
	}
	if r.Ratio() > s.MaxRatio {
		misses = append(misses, fmt.Errorf("took %.3f of the ideal %v, over %.2f", r.Ratio(), r.Ideal, s.MaxRatio))
	}
	if r.RefusedShare() > s.MaxRefused {
		misses = append(misses, fmt.Errorf("%d refused, over %.1f%% of %d", r.Refused, 100*s.MaxRefused, r.Calls))
	}
	return errors.Join(misses...)
}
