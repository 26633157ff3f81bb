package main

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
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

func TestAJobThatStopsAtAShutServerSaysWhenToComeBack(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	s.write(numberedRows(100))
	printed := s.run(exitUnfinished)
	assert.Regexp(t, `Run the same command again after \d{4}-\S+, when the server reopens`, printed)
	assert.NotContains(t, printed, "Check the URL")
}
