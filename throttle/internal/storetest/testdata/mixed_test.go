// This file is built only by .ci/mixed-fleet, which supplies the released package.

package storetest

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	released "github.com/evenpace-go/evenpace/throttle/internal/storetest/released/client"
)

func TestMixedReleases(t *testing.T) {
	const ratio, refused = 1.25, 0.02
	stated := window{Limit: 100, Length: 10 * time.Second}
	// The release kept one scope for all of a host's tokens, so only a named scope is shared with it.
	oneToken := func(*http.Request) string { return "token" }
	gitHub := perMinuteJob(900).Target("", ratio, refused)
	gitHub.Profile = client.WithScope(oneToken)
	scenarios := map[string]scenario{"options survive an old member": outlivesErasure}
	for name, c := range map[string]struct {
		job     sim.Scenario
		profile released.Option
	}{
		"Kard":              {kardJob(ratio, refused), released.Kard()},
		"Kard, no profile":  {kardJob(ratio, refused).Unprofiled(), nil},
		"Noryo":             {noryoJob(ratio, refused), released.Noryo()},
		"Noryo, no profile": {sim.Noryo("", testserver.NoryoSandbox, 600, ratio, refused).Unprofiled(), nil},
		"a stated window":   {sim.Windowed("", testserver.NewIETF, stated, 1500, ratio, refused), nil},
		"GitHub":            {gitHub, released.WithScope(oneToken)},
		"a stated bucket":   {sim.Bucketed("", testserver.NewShopify, bucket{Capacity: 40, PerSecond: 2}, 400, ratio, refused), nil},
	} {
		for _, old := range []int{1, 3} {
			scenarios[fmt.Sprintf("%s, %d of 4 old", name, old)] = mixes(c.job, old, c.profile)
		}
	}
	for _, old := range []int{1, 3} {
		scenarios[fmt.Sprintf("a silent limit, %d of 4 old", old)] = mixesBlindly(bucket{Capacity: 20, PerSecond: 50}, 4000, old)
		scenarios[fmt.Sprintf("a slow silent limit, %d of 4 old", old)] = mixesBlindly(bucket{Capacity: 10, PerSecond: 10}, 2000, old)
	}
	play(t, openMemory, scenarios)
}

func oldMember(t *testing.T, n *network, base http.RoundTripper, profile released.Option) *http.Client {
	hc, err := released.Wrap(&http.Client{Transport: base}, profile, released.WithStore(n))
	require.NoError(t, err)
	return hc
}

func mixes(job sim.Scenario, old int, profile released.Option) scenario {
	return func(t *testing.T, n *network) { runMixed(t, n, job, old, profile) }
}

// mixesBlindly takes the median of several runs. An old member drops the counts
// that a silent limit is measured by, and up to one run in twenty passes 2%.
func mixesBlindly(limit bucket, calls, old int) scenario {
	return func(t *testing.T, n *network) {
		var refused [7]float64
		for i := range refused {
			refused[i] = runMixed(t, n, sim.Bucketed("", testserver.NewSilent, limit, calls, 4, 0.1), old, nil).RefusedShare()
			time.Sleep(time.Minute)
			n.empty()
		}
		slices.Sort(refused[:])
		assert.LessOrEqual(t, refused[len(refused)/2], 0.02)
	}
}

func runMixed(t *testing.T, n *network, job sim.Scenario, old int, profile released.Option) sim.Result {
	result := job.Run(*seed, func(base http.RoundTripper) []*http.Client {
		members := n.fleet(t, 4-old, base, job.Profile)
		for range old {
			members = append(members, oldMember(t, n, base, profile))
		}
		return members
	})
	t.Logf("%s: %v", t.Name(), result)
	n.judge(t, job, result)
	return result
}

// An old member with no options erases the known rate at each of its visits.
func outlivesErasure(t *testing.T, n *network) {
	server := testserver.Direct{Handler: testserver.NewSilent(bucket{Capacity: 1000, PerSecond: 1000}, conditions)}
	var done atomic.Bool
	old := oldMember(t, n, server, nil)
	go func() {
		for !done.Load() {
			sim.Job{Calls: 20, Workers: 2, URL: sim.OtherURL, Reads: 10}.Run(old)
		}
	}()
	elapsed := timed(t, sim.Job{Calls: 120, Workers: 32, URL: sim.OtherURL}, n.member(t, server, client.WithRate(5, 20)))
	done.Store(true)
	assert.InDelta(t, 21, elapsed.Seconds(), 1, "20 at once, and 100 at 5 a second")
}
