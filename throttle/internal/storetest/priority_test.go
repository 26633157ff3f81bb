package storetest

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestPriority(t *testing.T) {
	playLong(t, map[string]scenario{
		"Noryo, half of it urgent": urgentBeside(noryoJob(1.10, 0.005), 2.5),
		"Noryo, a larger limit":    urgentBeside(sim.Noryo("", bucket{Capacity: 400, PerSecond: 30}, 1500, 1.10, 0.005), 10),
		"Noryo, normal calls":      beside(sim.Noryo("", testserver.NoryoSandbox, 600, 1.10, 0.005), throttle.Normal, 1),
		"Kard":                     urgentBeside(kardJob(1.10, 0.005), 5),
		"a bucket of 2 a second":   urgentBeside(sim.Bucketed("", testserver.NewShopify, bucket{Capacity: 40, PerSecond: 2}, 400, 1.10, 0.005), 0.5),
		"a window of 10 s":         urgentBeside(sim.Windowed("", testserver.NewIETF, window{Limit: 100, Length: 10 * time.Second}, 1500, 1.10, 0.005), 1),
		"a window of a minute":     urgentBeside(sim.GitHub("", window{Limit: 300, Length: time.Minute, Kind: testserver.Anchored}, 0, 1200, 1.10, 0.005), 0.5),
		"a learned rate":           urgentBeside(silentJob(bucket{Capacity: 20, PerSecond: 50}, 2500, 0.05, nil), 5),
		"a known rate":             urgentBeside(silentJob(bucket{Capacity: 20, PerSecond: 3}, 300, 0.005, client.WithRate(3, 20)), 1),
		"a known rate, no burst":   urgentBeside(silentJob(bucket{Capacity: 10, PerSecond: 20}, 1000, 0.005, client.WithRate(20, 1)), 2),
		"a flood starves nobody":   floodLeavesATenth,
	})
}

func floodLeavesATenth(t *testing.T, n *network) {
	server := testserver.Direct{Handler: testserver.NewSilent(bucket{Capacity: 20, PerSecond: 20}, conditions)}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	flood := func(priority throttle.Priority, sent *atomic.Int64) {
		member := n.member(t, roundTripper(func(req *http.Request) (*http.Response, error) {
			sent.Add(1)
			return server.RoundTrip(req)
		}), client.WithRate(20, 5))
		sim.Job{Calls: 3000, Workers: 32, URL: sim.OtherURL, Name: priority.String()}.Play(ctx, prioritized(member, priority))
	}
	var urgent, background atomic.Int64
	go flood(throttle.Background, &background)
	flood(throttle.Urgent, &urgent)
	t.Logf("%s: %d urgent, %d background", t.Name(), urgent.Load(), background.Load())
	assert.Greater(t, urgent.Load()+background.Load(), int64(0.9*2400))
	assert.InDelta(t, 0.15, float64(background.Load())/2400, 0.09, "the background's share")
}
