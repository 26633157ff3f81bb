// Package storetest is the suite that every throttle.Store must pass.
package storetest

import (
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/throttle"
)

// Opener returns an empty store. It is called in virtual time.
type Opener func(*testing.T) throttle.Store

// Run takes fleets of clients through each scenario, in virtual time.
func Run(t *testing.T, open Opener) { play(t, open, suite()) }

func play(t *testing.T, open Opener, scenarios map[string]scenario) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if trace := playOnce(t, open, scenario); *twice {
				assert.Equal(t, trace, playOnce(t, open, scenario), "the replay differs")
			}
		})
	}
}

// playOnce returns a sum of the moments at which the store was visited.
func playOnce(t *testing.T, open Opener, scenario scenario) (trace int64) {
	defer chance.FollowClock()()
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t, open)
		scenario(t, n)
		// The members' last visits report the final outcomes.
		time.Sleep(time.Minute)
		if trace = n.trace.Load(); t.Failed() {
			t.Logf("replay it with -seed %d", *seed)
		}
	})
	return trace
}

// Increment is a change that counts its updates, in decimal.
func Increment(_ time.Time, state []byte) ([]byte, error) {
	count, _ := strconv.Atoi(string(state))
	return strconv.AppendInt(nil, int64(count+1), 10), nil
}

// Peek returns a key's state without changing it.
func Peek(t *testing.T, store throttle.Store, key string) (state string) {
	t.Helper()
	abort := errors.New("abort")
	require.ErrorIs(t, store.Update(t.Context(), key, time.Minute, func(_ time.Time, stored []byte) ([]byte, error) {
		state = string(stored)
		return []byte("never stored"), abort
	}), abort)
	return state
}

// Contract checks, in real time, that updates are atomic, that keys are apart,
// and that a change that fails stores nothing. The store must be empty.
func Contract(t *testing.T, store throttle.Store) {
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 10 {
				assert.NoError(t, store.Update(t.Context(), "count", time.Minute, Increment))
			}
		})
	}
	writers.Wait()
	for range 2 {
		assert.Equal(t, "80", Peek(t, store, "count"))
		assert.Empty(t, Peek(t, store, "Count"))
	}
}
