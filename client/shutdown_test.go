package client_test

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

func TestShutdown(t *testing.T) {
	virtually(t, "in mid-job, every write is answered or not sent", func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Latency: 200 * time.Millisecond})
		hc, err := client.Wrap(&http.Client{Transport: testserver.Direct{Handler: server}}, client.Kard())
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var tally sim.Tally
		var job sync.WaitGroup
		job.Go(func() { tally = sim.Job{Calls: 500, Workers: 500, URL: sim.KardURL}.Play(ctx, hc) })
		time.Sleep(time.Second)

		began := time.Now()
		require.NoError(t, client.Shutdown(t.Context(), hc))
		cancel()
		assert.InDelta(t, 0.2, time.Since(began).Seconds(), 0.1)
		job.Wait()
		assert.InDelta(t, 400, tally.Unsent, 5)
		assert.Equal(t, tally.Unsent, tally.Failed)
		assert.Equal(t, 500-tally.Failed, server.Stats().Applied)

		assert.ErrorIs(t, send(hc, get).err, retry.ErrNotSent)
		assert.NoError(t, client.Shutdown(t.Context(), hc), "a second time")
	})

	virtually(t, "a context that ends first cancels no call", func(t *testing.T) {
		hc, _ := scripted(t, nil, after(time.Minute, ok))
		var flying sync.WaitGroup
		flying.Go(func() { assert.Equal(t, succeeded, send(hc, post)) })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, client.Shutdown(ctx, hc), context.DeadlineExceeded)
		flying.Wait()
	})

	virtually(t, "a call that is pausing between attempts ends at once", func(t *testing.T) {
		hc, server := scripted(t, nil, refusal("60"))
		time.AfterFunc(time.Second, func() { assert.NoError(t, client.Shutdown(t.Context(), hc)) })
		assert.ErrorIs(t, send(hc, post).err, retry.ErrNotSent)
		assert.Equal(t, time.Second, time.Since(server.started))
	})

	t.Run("another's transport is an error", func(t *testing.T) {
		assert.ErrorContains(t, client.Shutdown(t.Context(), &http.Client{}), "NewTransport")
		assert.ErrorContains(t, client.Shutdown(t.Context(), nil), "NewTransport")
	})
}

func TestProcessesThatEachMakeOneCall(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	processes, atOnce := 200, 20
	if *everyOverload {
		processes, atOnce = 2000, 50
	}
	bucket := testserver.Bucket{Capacity: 50, PerSecond: 50}
	network := testserver.Options{Latency: 60 * time.Millisecond}
	for name, row := range map[string]struct {
		serve  func(testserver.Bucket, testserver.Options) *testserver.Server
		option client.Option
	}{
		"stated":                  {testserver.NewNoryo, client.Noryo()},
		"stated, with no profile": {testserver.NewNoryo, nil},
		"silent":                  {testserver.NewSilent, nil},
		"given":                   {testserver.NewSilent, client.WithRate(50, 50)},
	} {
		virtually(t, name, func(t *testing.T) {
			server, store, started := row.serve(bucket, network), newNearbyStore(), time.Now()
			together(atOnce, func(slot int) {
				for n := slot; n < processes; n += atOnce {
					hc, err := client.Wrap(&http.Client{Transport: testserver.Direct{Handler: server}}, row.option, client.WithStore(store))
					require.NoError(t, err)
					assert.True(t, sim.Succeeds(hc, sim.Job{URL: itemsURL}.Request(n)))
					assert.NoError(t, client.Shutdown(t.Context(), hc))
				}
			})
			t.Logf("%v, %d refused", time.Since(started), server.Stats().Refused)
			assert.Less(t, time.Since(started).Seconds(), float64(processes)/bucket.PerSecond+3, "the limit, and a refusal or two")
		})
	}
}
