package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestMaxRateSlowsTheJob(t *testing.T) {
	s := newSite(t, roomyKard(testserver.Options{}))
	s.write(numberedRows(600))
	assert.Contains(t, s.run(exitDone, "--dry-run", "--max-rate", "5"), "600 requests in about 2m0s")
}

func TestATimedOutRowIsResentOnlyWhereKeysAreHonored(t *testing.T) {
	var requests atomic.Int64
	keys := make(chan string, 8)
	s := newSite(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Request-Id")
		if requests.Add(1) == 1 {
			<-r.Context().Done()
		}
	}))
	s.write("{}")
	flags := []string{"--key-header", "Request-Id", "--body", ""}
	s.run(exitUnfinished, append(flags, "--attempt-timeout", "1s")...)
	s.run(exitUnfinished, append(flags, "--keys-honored", "--key-lifetime", "1ms")...)
	s.run(exitUnfinished, flags...)
	assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 1}, s.outcomes())
	require.EqualValues(t, 1, requests.Load())

	s.run(exitDone, append(flags, "--keys-honored")...)
	key := *s.results()[0].Key
	assert.Equal(t, []string{key, key}, []string{<-keys, <-keys})
}

func TestProgressOffATerminalIsAnOccasionalLineThatKnowsTheRamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows = 50_000
		a := &wiring.API{}
		hc, err := client.New(client.Kard(), client.WithMonitor(&a.Monitor))
		require.NoError(t, err)
		a.Paced = hc.Transport.(call.Paced)
		var printed transcript
		p := startProgress(&printed, a, rows, func() {})
		p.add(batch.Result{Outcome: batch.Done})
		p.add(batch.Result{Outcome: batch.Rejected})
		time.Sleep(25 * time.Second)
		p.finish()

		lines := strings.Split(strings.TrimSpace(printed.String()), "\n")
		require.Len(t, lines, 2)
		left, found := strings.CutPrefix(strings.TrimSuffix(lines[0], " left"), "2/50000, 0/s, 0 refused, 1 failed, ")
		require.True(t, found, lines[0])
		forecast, err := time.ParseDuration(left)
		require.NoError(t, err)
		// At the starting rate of 100 a second it would be 500 s.
		assert.InDelta(t, 65, forecast.Seconds(), 15)
	})
}
