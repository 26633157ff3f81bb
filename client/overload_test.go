package client_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/sim"
)

var everyOverload = flag.Bool("overloads", false, "run every load and deadline of TestOverload, and 2,000 processes that each make one call")

// nearbyStore is a store a millisecond away.
type nearbyStore struct {
	mu     sync.Mutex
	states map[string][]byte
}

func newNearbyStore() *nearbyStore { return &nearbyStore{states: map[string][]byte{}} }

func (s *nearbyStore) Update(_ context.Context, key string, _ time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	state, err := change(time.Now(), s.states[key])
	if err == nil {
		s.states[key] = state
	}
	return err
}

func serveOverload(t *testing.T, o sim.Overload, seed uint64, processes int) (served sim.Served) {
	synctest.Test(t, func(t *testing.T) {
		defer chance.FollowClock()()
		var shared client.Option
		if processes > 1 {
			shared = client.WithStore(newNearbyStore())
		}
		var clients []*http.Client
		served = o.Run(seed, func(base http.RoundTripper) []*http.Client {
			for range processes {
				hc, err := client.Wrap(&http.Client{Transport: base}, o.Profile, shared)
				require.NoError(t, err)
				clients = append(clients, hc)
			}
			if processes == 0 {
				return []*http.Client{{Transport: base}}
			}
			return clients
		})
		for _, hc := range clients {
			assert.NoError(t, client.Shutdown(t.Context(), hc))
		}
		time.Sleep(time.Second)
	})
	return served
}

func TestOverload(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	overloads := []sim.Overload{sim.KardOverload()}
	if *everyOverload {
		for _, times := range []float64{1.2, 3, 10} {
			for _, trips := range []float64{5, 15, 50} {
				overloads = append(overloads, sim.Overloads(times, trips)...)
			}
		}
	} else {
		// The hardest row, on the servers that are not Kard.
		overloads = append(overloads, sim.Overloads(1.2, 5)[2:]...)
	}
	for _, o := range overloads {
		t.Run(o.Name, func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
				bare := serveOverload(t, o, seed, 0)
				for _, processes := range []int{1, 4} {
					served := serveOverload(t, o, seed, processes)
					run := fmt.Sprintf("%s, %d processes, seed %d", o.Name, processes, seed)
					t.Logf("%s: %.3f of bare net/http; %v", run, float64(served.Succeeded)/float64(bare.Succeeded), served)
					assert.NoError(t, served.Check(bare), run)
				}
			}
		})
	}
}
