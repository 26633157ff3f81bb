package storetest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestInMemory(t *testing.T) { Run(t, openMemory) }

func TestAFleetsRunIsAFunctionOfItsSeed(t *testing.T) {
	for _, job := range []sim.Scenario{perMinuteJob(450), noryoJob(1.10, 0.005), silentJob(bucket{Capacity: 10, PerSecond: 10}, 400, sim.Unbounded, nil)} {
		job.MaxRatio = sim.Unbounded
		assert.Equal(t, playOnce(t, openMemory, shares(job, 4, nil)), playOnce(t, openMemory, shares(job, 4, nil)))
	}
}

// playLong runs scenarios that test the members rather than the store.
func playLong(t *testing.T, scenarios map[string]scenario) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	play(t, openMemory, scenarios)
}

type entry struct {
	state   []byte
	expires time.Time
}

type memory struct {
	mu     sync.Mutex
	states map[string]entry
}

func openMemory(*testing.T) throttle.Store { return &memory{states: map[string]entry{}} }

func (m *memory) Update(_ context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.After(m.states[key].expires) {
		delete(m.states, key)
	}
	state, err := change(now, m.states[key].state)
	if err == nil {
		m.states[key] = entry{state, now.Add(ttl)}
	}
	return err
}
