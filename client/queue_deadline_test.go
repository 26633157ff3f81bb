package client_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

// slowRamp is Kard's at a tenth of the rate.
var slowRamp = throttle.Ramp{Floor: 10, Growth: 0.05, MinStep: 1, Fall: 1}

func postWithin(hc *http.Client, deadline time.Duration) reply {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	return do(hc, request(ctx, post, itemsURL))
}

func TestBehindAQueueOfAMinute(t *testing.T) {
	network := testserver.Options{Latency: 60 * time.Millisecond, NoLedger: true}
	kard := func() http.Handler {
		return testserver.NewKard(testserver.KardLimits{Floor: 10, MinStep: 1}, network)
	}
	noryo := func() http.Handler { return testserver.NewNoryo(testserver.NoryoSandbox, network) }
	silent := func() http.Handler {
		return testserver.NewSilent(testserver.Bucket{Capacity: 10, PerSecond: 20}, network)
	}
	for name, row := range map[string]struct {
		server func() http.Handler
		option client.Option
		calls  int
		// busy processes share the calls, through a store with any that are light.
		busy, light int
	}{
		"a ramp":                        {kard, client.WithRamp(slowRamp), 4300, 1, 0},
		"Noryo":                         {noryo, client.Noryo(), 410, 1, 0},
		"Noryo, no profile":             {noryo, nil, 410, 1, 0},
		"Noryo, beside light processes": {noryo, client.Noryo(), 360, 1, 3},
		"a silent limit":                {silent, nil, 1400, 1, 0},
		"a ramp, a fleet":               {kard, client.WithRamp(slowRamp), 4300, 3, 0},
	} {
		virtually(t, name, func(t *testing.T) {
			if testing.Short() && row.calls > 1500 {
				t.Skip("too long for -short")
			}
			defer chance.FollowClock()()
			if row.busy+row.light > 1 {
				row.option = client.Combine(row.option, client.WithStore(newNearbyStore()))
			}
			var batch sync.WaitGroup
			var hc *http.Client
			server := &http.Client{Transport: testserver.Direct{Handler: row.server()}}
			for n := range row.light + row.busy {
				process, err := client.Wrap(server, row.option)
				require.NoError(t, err)
				job := sim.Job{Calls: row.calls / row.busy, Workers: row.calls / row.busy, URL: itemsURL}
				if hc = process; n < row.light {
					job.Calls, job.Workers, job.Offered = 20, 1, 0.25
				}
				batch.Go(func() { job.Run(process) })
				time.Sleep(7 * time.Millisecond)
				defer func() { assert.NoError(t, client.Shutdown(t.Context(), process)) }()
			}
			job := sim.Job{URL: itemsURL}
			time.Sleep(10 * time.Second)

			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
			defer cancel()
			made := time.Now()
			err := do(hc, job.Request(-1).WithContext(ctx)).err
			assert.Less(t, time.Since(made), 100*time.Millisecond)
			assert.ErrorIs(t, err, retry.ErrNotSent)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			after, _ := retry.After(err)

			assert.True(t, sim.Succeeds(hc, job.Request(-2)))
			assert.InDelta(t, 60, time.Since(made).Seconds(), 15, "the queue is of about a minute")
			assert.InEpsilon(t, time.Since(made).Seconds(), after.Seconds(), 0.2)
			t.Logf("told %v, waited %v", after, time.Since(made))
			batch.Wait()
		})
	}
}

func TestDeadlines(t *testing.T) {
	virtually(t, "a call with no wait leaves, however slow the answers have been", func(t *testing.T) {
		for _, option := range with(nil, client.WithStore(newNearbyStore())) {
			hc, _ := scripted(t, with(option), after(10*time.Second, ok), ok)
			send(hc, post)
			assert.Equal(t, succeeded, postWithin(hc, time.Second))
			assert.NoError(t, client.Shutdown(t.Context(), hc))
		}
	})

	virtually(t, "the timeout of a client around the transport is a deadline", func(t *testing.T) {
		paced, server := scripted(t, with(client.WithRate(0.1, 1)), ok)
		hc := &http.Client{Transport: paced.Transport, Timeout: 5 * time.Second}
		send(hc, post)
		assert.ErrorIs(t, send(hc, post).err, retry.ErrNotSent)
		assert.Zero(t, time.Since(server.started))
	})

	virtually(t, "callers who give up do not hold the ramp back", func(t *testing.T) {
		var monitor client.Monitor
		hc, _ := scripted(t, with(client.Kard(), client.WithMonitor(&monitor)), hang)
		together(8, func(worker int) {
			for n := range 100 {
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(80*time.Millisecond, cancel)
				do(hc, sim.Job{URL: itemsURL}.Request(100*worker+n).WithContext(ctx))
			}
		})
		assert.Greater(t, monitor.Snapshot().Scopes[0].Rate, 105.0)
	})
}
