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

	t.Run("another's transport is an error", func(t *testing.T) {
		assert.ErrorContains(t, client.Shutdown(t.Context(), &http.Client{}), "NewTransport")
		assert.ErrorContains(t, client.Shutdown(t.Context(), nil), "NewTransport")
	})
}
