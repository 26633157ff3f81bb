package storetest

import (
	"flag"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

var (
	seed  = flag.Uint64("seed", 0, "picks the scenarios' round trips and phases")
	twice = flag.Bool("twice", false, "check that each scenario replays exactly")
)

type scenario func(*testing.T, *network)

var conditions = testserver.Options{Latency: 60 * time.Millisecond}

func kardJob(maxRatio, maxRefused float64) sim.Scenario {
	return sim.Kard("", testserver.KardLimits{}, 6000, maxRatio, maxRefused)
}

func noryoJob(maxRatio, maxRefused float64) sim.Scenario {
	return sim.Noryo("", testserver.NoryoSandbox, 300, maxRatio, maxRefused)
}

// suite is what every store runs. The longer scenarios test the members rather
// than the store, so they run only in memory.
func suite() map[string]scenario {
	return map[string]scenario{
		"Kard, 8 processes":             shares(kardJob(1.10, 0.005), 8, nil),
		"Noryo, 4 processes":            shares(noryoJob(1.10, 0.005), 4, nil),
		"Noryo, the store restarts":     shares(noryoJob(1.25, 0.02), 4, restart),
		"a pause is shared":             sharesPauses,
		"calls fail closed":             failsClosed,
		"a learned limit is remembered": remembers(silentJob(testserver.Bucket{Capacity: 10, PerSecond: 10}, 400, 0.1, nil), 1),
		"urgent calls go first":         urgentBeside(noryoJob(1.10, 0.005), 1),
	}
}

// silentJob leaves time to learn the limit, unless a profile tells it.
func silentJob(limit testserver.Bucket, calls int, maxRefused float64, profile client.Option) sim.Scenario {
	job := sim.Bucketed("", testserver.NewSilent, limit, calls, 1.21, maxRefused)
	if profile != nil {
		job.Profile, job.MaxRatio = profile, 1.10
	}
	return job
}

func restart(n *network) {
	n.down.Store(true)
	time.Sleep(5 * time.Second)
	n.empty()
	n.down.Store(false)
}

// shares runs a job across a fleet. The mishap, if any, begins ten seconds in.
func shares(job sim.Scenario, size int, mishap func(*network)) scenario {
	return func(t *testing.T, n *network) {
		if mishap != nil {
			time.AfterFunc(10*time.Second, func() { mishap(n) })
		}
		var lost, back atomic.Int64
		hooks := client.WithHooks(client.Hooks{OnStoreChange: func(change throttle.StoreChange) {
			if change.Err != nil {
				lost.Add(1)
			} else {
				back.Add(1)
			}
		}})
		result := job.Run(*seed, func(base http.RoundTripper) []*http.Client { return n.fleet(t, size, base, job.Profile, hooks) })
		t.Logf("%s: %v", t.Name(), result)
		assert.NoError(t, job.Check(result))
		assert.Equal(t, lost.Load(), back.Load(), "members that lost the store, and that rejoined")
	}
}

func timed(t *testing.T, job sim.Job, members ...*http.Client) time.Duration {
	started := time.Now()
	assert.Zero(t, job.Run(members...), "calls lost")
	return time.Since(started)
}

func sharesPauses(t *testing.T, n *network) {
	var refused atomic.Bool
	members := n.fleet(t, 2, testserver.Direct{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !refused.Swap(true) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})})
	one := sim.Job{Calls: 1, Workers: 1, URL: sim.OtherURL}
	go one.Run(members[0])
	time.Sleep(time.Second)
	assert.InDelta(t, 30, timed(t, one, members[1]).Seconds(), 1.5)
}

func failsClosed(t *testing.T, n *network) {
	server := testserver.NewKard(testserver.KardLimits{}, conditions)
	member := n.member(t, testserver.Direct{Handler: server}, client.Kard(), client.WithFailClosed())
	call := func() error {
		resp, err := member.Do(sim.Job{URL: sim.KardURL}.Request(0))
		if err == nil {
			err = resp.Body.Close()
		}
		return err
	}
	n.down.Store(true)
	err := call()
	assert.ErrorIs(t, err, retry.ErrNotSent)
	assert.ErrorIs(t, err, errDown)
	assert.Zero(t, server.Stats().Requests)

	n.down.Store(false)
	time.Sleep(time.Second)
	assert.NoError(t, call(), "the first call after the store is back")

	n.down.Store(true)
	time.Sleep(time.Minute)
	assert.Error(t, call())
	time.Sleep(time.Minute)
	n.down.Store(false)
	time.Sleep(time.Minute)
	assert.NoError(t, call(), "the first call after an outage that ended while it was idle")
}
