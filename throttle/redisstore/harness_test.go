package redisstore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/redisstore"
)

// opener returns an empty store. It is called in virtual time.
type opener func(*testing.T) throttle.Store

func TestInMemory(t *testing.T) { runSuite(t, openMemory) }

func TestOnMiniredis(t *testing.T) { runSuite(t, openRedis(miniredis.RunT(t).Addr())) }

func TestOnRedis(t *testing.T) {
	address := os.Getenv("EVENPACE_TEST_REDIS")
	if address == "" {
		t.Skip("set EVENPACE_TEST_REDIS to the host:port of a Redis on loopback")
	}
	runSuite(t, openRedis(address))
	t.Run("contract", func(t *testing.T) { testContract(t, address) })
}

func runSuite(t *testing.T, open opener) {
	for name, scenario := range suite() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				scenario(t, newNetwork(t, open))
				// The members' last visits report the final outcomes.
				time.Sleep(time.Minute)
			})
		})
	}
}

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

func openRedis(address string) opener {
	return func(t *testing.T) throttle.Store {
		// Sockets keep real time, so they must be given no virtual deadline.
		rdb := redis.NewClient(&redis.Options{
			Addr: address, ReadTimeout: -2, WriteTimeout: -2, ConnMaxIdleTime: -1, PoolSize: 32,
			Dialer: func(_ context.Context, network, address string) (net.Conn, error) { return net.Dial(network, address) },
		})
		t.Cleanup(func() { _ = rdb.Close() })
		return redisstore.New(rdb).WithPrefix("test:" + rand.Text() + ":")
	}
}

var errDown = errors.New("connection refused")

// network stands between the members and a store. It puts the store on virtual
// time, an hour off the members' own, and can fail in the ways that Redis does.
type network struct {
	empty      func()
	store      atomic.Pointer[throttle.Store]
	down, slow atomic.Bool
	visits     atomic.Int64
}

func newNetwork(t *testing.T, open opener) *network {
	n := &network{}
	n.empty = func() { store := open(t); n.store.Store(&store) }
	n.empty()
	return n
}

func (n *network) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	n.visits.Add(1)
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	if n.slow.Load() {
		time.Sleep(5 * time.Second)
	}
	if n.down.Load() {
		return errDown
	}
	return (*n.store.Load()).Update(context.WithoutCancel(ctx), key, ttl, func(_ time.Time, state []byte) ([]byte, error) {
		return change(time.Now().Add(time.Hour), state)
	})
}

// member is one process.
func (n *network) member(t *testing.T, base http.RoundTripper, opts ...client.Option) *http.Client {
	hc, err := client.Wrap(&http.Client{Transport: base}, append(opts, client.WithStore(n))...)
	require.NoError(t, err)
	return hc
}

func (n *network) fleet(t *testing.T, size int, base http.RoundTripper, opts ...client.Option) (members []*http.Client) {
	for range size {
		members = append(members, n.member(t, base, opts...))
	}
	return members
}
