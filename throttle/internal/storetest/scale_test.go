package storetest

import (
	"context"
	"flag"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/throttle"
)

var (
	processes = flag.Int("processes", 24, "the size of the fleet in TestLargeFleet")
	storeTrip = flag.Duration("store-trip", 500*time.Microsecond, "the round trip to the store in TestLargeFleet")
)

// contended is a store that, like Redis, takes one round trip to read and
// another to swap, so that members collide.
type contended struct {
	mu       sync.Mutex
	revision int
	state    []byte
	trips    atomic.Int64
}

func (c *contended) Update(_ context.Context, _ string, _ time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	expected, next := -1, []byte(nil)
	for {
		c.trips.Add(1)
		time.Sleep(*storeTrip / 2)
		c.mu.Lock()
		swapped := c.revision == expected
		if swapped {
			c.revision, c.state = c.revision+1, next
		}
		now, revision, state := time.Now(), c.revision, c.state
		c.mu.Unlock()
		time.Sleep(*storeTrip / 2)
		if swapped {
			return nil
		}
		var err error
		if next, err = change(now, state); err != nil {
			return err
		}
		expected = revision
	}
}

func TestLargeFleet(t *testing.T) {
	if testing.Short() {
		t.Skip("takes minutes under the race detector")
	}
	for name, job := range map[string]sim.Scenario{"Kard": kardJob(1.25, 0.005), "Noryo": noryoJob(1.25, 0.005)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := &contended{}
			playOnce(t, func(*testing.T) throttle.Store { return store }, func(t *testing.T, n *network) {
				job.Job.Workers = *processes * 4
				result := job.Run(*seed, func(base http.RoundTripper) []*http.Client { return n.fleet(t, *processes, base, job.Profile) })
				t.Logf("%.3f of ideal, %.2f%% refused, %.0f round trips a second, %d bytes of state",
					result.Ratio(), 100*result.RefusedShare(), float64(store.trips.Load())/result.Elapsed.Seconds(), len(store.state))
				assert.NoError(t, job.Check(result))
			})
		})
	}
}
