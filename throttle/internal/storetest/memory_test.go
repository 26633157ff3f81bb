package storetest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/evenpace-go/evenpace/throttle"
)

func TestInMemory(t *testing.T) { Run(t, openMemory) }

type memory struct {
	mu     sync.Mutex
	states map[string][]byte
}

func openMemory(*testing.T) throttle.Store { return &memory{states: map[string][]byte{}} }

func (m *memory) Update(_ context.Context, key string, _ time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	state, err := change(time.Now(), m.states[key])
	if err == nil {
		m.states[key] = state
	}
	return err
}
