package storetest

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/throttle"
)

type (
	bucket = testserver.Bucket
	window = testserver.Window
)

func TestMembers(t *testing.T) {
	play(t, openMemory, map[string]scenario{
		"Kard, the store restarts":              shares(kardJob(1.35, 0.02), 4, restart),
		"a store that is down from the start":   startsWithoutStore,
		"a dead member's share returns":         outlivesMember,
		"a newcomer takes up the rate":          admitsNewcomer,
		"visits grow with time, not with calls": visitsSeldom,
	})
}

func TestLongJobs(t *testing.T) {
	perMinute := window{Limit: 300, Length: time.Minute, Kind: testserver.Anchored}
	playLong(t, map[string]scenario{
		"Kard, 4 processes":           shares(kardJob(1.10, 0.005), 4, nil),
		"Kard, a long job":            shares(sim.Kard("", testserver.KardLimits{}, 20_000, 1.10, 0.005), 8, nil),
		"Noryo, 8 processes":          shares(noryoJob(1.10, 0.005), 8, nil),
		"Noryo, untold limits":        shares(sim.Noryo("", bucket{Capacity: 500, PerSecond: 40}, 2500, 1.10, 0.005), 4, nil),
		"a window":                    shares(sim.GitHub("", perMinute, 20*time.Second, 900, 1.10, 0.005), 4, nil),
		"a rate learned by refusals":  shares(sim.Bucketed("", testserver.NewSilent, bucket{Capacity: 20, PerSecond: 50}, 4000, 1.265, 0.05), 4, nil),
		"Kard, the store is emptied":  shares(kardJob(1.10, 0.005), 4, func(n *network) { n.empty() }),
		"Noryo, the store is emptied": shares(noryoJob(1.10, 0.005), 4, func(n *network) { n.empty() }),
		"Kard, the store is slow":     shares(kardJob(1.35, 0.02), 4, stall),
		"Noryo, the store is slow":    shares(noryoJob(1.25, 0.02), 4, stall),
		"capacity follows demand":     followsDemand,
	})
}

func stall(n *network) {
	n.slow.Store(true)
	time.Sleep(5 * time.Second)
	n.slow.Store(false)
}

func followsDemand(t *testing.T, n *network) {
	server := testserver.NewSilent(testserver.Bucket{Capacity: 50, PerSecond: 100}, conditions)
	members := n.fleet(t, 8, testserver.Direct{Handler: server}, client.WithRate(100, 10))
	var idle sync.WaitGroup
	for i, member := range members[1:] {
		idle.Go(func() {
			timed(t, sim.Job{Calls: 8, Workers: 1, Offered: 0.2, URL: sim.OtherURL, Name: string(rune('a' + i))}, member)
		})
	}
	elapsed := timed(t, sim.Job{Calls: 4000, Workers: 64, URL: sim.OtherURL}, members[0])
	idle.Wait()
	t.Logf("%s: %.1f a second", t.Name(), 4000/elapsed.Seconds())
	assert.Greater(t, 4000/elapsed.Seconds(), 93.0)
	assert.Zero(t, server.Stats().Refused)
}

func admitsNewcomer(t *testing.T, n *network) {
	server := testserver.NewKard(testserver.KardLimits{}, conditions)
	base := testserver.Direct{Handler: server}
	timed(t, sim.Job{Calls: 4000, Workers: 128, URL: sim.KardURL, Name: "first"}, n.member(t, base, client.Kard()))
	elapsed := timed(t, sim.Job{Calls: 1000, Workers: 128, URL: sim.KardURL}, n.member(t, base, client.Kard()))
	assert.Greater(t, 1000/elapsed.Seconds(), 210.0, "from the floor it would average 140")
	assert.LessOrEqual(t, server.Stats().Refused, 25, "a fleet's target of 0.5%")
}

// mortal is a process's way to both the store and the API, until it dies.
type mortal struct {
	*network
	base http.RoundTripper
	life context.Context
}

func (m mortal) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	if err := m.life.Err(); err != nil {
		return err
	}
	return m.network.Update(ctx, key, ttl, change)
}

func (m mortal) RoundTrip(req *http.Request) (*http.Response, error) {
	return m.base.RoundTrip(req.WithContext(m.life))
}

func outlivesMember(t *testing.T, n *network) {
	server := testserver.NewNoryo(testserver.Bucket{Capacity: 60, PerSecond: 20}, conditions)
	base := testserver.Direct{Handler: server}
	life, die := context.WithTimeout(t.Context(), 10*time.Second)
	defer die()
	link := mortal{n, base, life}
	doomed, err := client.Wrap(&http.Client{Transport: link}, client.Noryo(), client.WithStore(link), client.WithFailClosed(), client.WithoutRetries())
	require.NoError(t, err)
	go sim.Job{Calls: 1000, Workers: 50, URL: sim.NoryoURL, Name: "doomed"}.Run(doomed)
	timed(t, sim.Job{Calls: 500, Workers: 50, URL: sim.NoryoURL}, n.member(t, base, client.Noryo()))

	sent := 0
	for _, second := range server.History()[15:25] {
		sent += second.Requests
	}
	assert.InDelta(t, 200, sent, 15, "requests from 5 to 15 seconds after the death")
	assert.LessOrEqual(t, server.Stats().Refused, 2)
}

func startsWithoutStore(t *testing.T, n *network) {
	n.down.Store(true)
	server := testserver.NewKard(testserver.KardLimits{Burst: 100}, conditions)
	var told atomic.Int64
	members := n.fleet(t, 8, testserver.Direct{Handler: server}, client.Kard(), client.WithHooks(client.Hooks{
		OnStoreChange: func(change throttle.StoreChange) {
			assert.ErrorIs(t, change.Err, errDown)
			told.Add(1)
		},
	}))
	assert.Less(t, timed(t, sim.Job{Calls: 2000, Workers: 128, URL: sim.KardURL}, members...), 20*time.Second)
	assert.Zero(t, server.Stats().Refused)
	assert.EqualValues(t, 8, told.Load())
}

func visitsSeldom(t *testing.T, n *network) {
	server := testserver.NewSilent(testserver.Bucket{Capacity: 1000, PerSecond: 1000}, conditions)
	members := n.fleet(t, 2, testserver.Direct{Handler: server}, client.WithRate(1000, 1))
	elapsed := timed(t, sim.Job{Calls: 10_000, Workers: 256, URL: sim.OtherURL}, members...)
	assert.Less(t, elapsed, 11*time.Second)
	assert.Less(t, n.visits.Load(), int64(200))

	time.Sleep(5 * time.Second)
	before := n.visits.Load()
	time.Sleep(time.Hour)
	assert.Equal(t, before, n.visits.Load(), "visits by idle members")
}
