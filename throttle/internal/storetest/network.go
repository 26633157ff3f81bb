package storetest

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/throttle"
)

var errDown = errors.New("connection refused")

// network stands between the members and a store. It puts the store on virtual
// time, an hour off the members' own, and can fail in the ways that Redis does.
type network struct {
	empty        func()
	store        atomic.Pointer[throttle.Store]
	down, slow   atomic.Bool
	visits       atomic.Int64
	links, trace atomic.Int64
}

func newNetwork(t *testing.T, open Opener) *network {
	n := &network{}
	n.empty = func() { store := open(t); n.store.Store(&store) }
	n.empty()
	return n
}

func (n *network) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	n.visits.Add(1)
	n.trace.Add(time.Now().UnixNano())
	travel := func() { time.Sleep(900*time.Microsecond + chance.UpTo(200*time.Microsecond)) }
	travel()
	defer travel()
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

// link is one member's way to the store. No two are equally long, so that
// members that set out together do not race.
type link struct {
	*network
	length time.Duration
}

func (n *network) link() link { return link{n, time.Duration(n.links.Add(1))} }

func (l link) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	time.Sleep(l.length)
	return l.network.Update(ctx, key, ttl, change)
}

// member is one process.
func (n *network) member(t *testing.T, base http.RoundTripper, opts ...client.Option) *http.Client {
	hc, err := client.Wrap(&http.Client{Transport: base}, append(opts, client.WithStore(n.link()))...)
	require.NoError(t, err)
	return hc
}

func (n *network) fleet(t *testing.T, size int, base http.RoundTripper, opts ...client.Option) (members []*http.Client) {
	for range size {
		members = append(members, n.member(t, base, opts...))
	}
	return members
}
