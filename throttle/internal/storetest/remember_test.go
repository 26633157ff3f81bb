package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestRemembered(t *testing.T) {
	silent := func(perSecond float64, burst, calls int) sim.Scenario {
		return silentJob(bucket{Capacity: burst, PerSecond: perSecond}, calls, 0.04, nil)
	}
	sliding := sim.Against(testserver.Rules{Style: testserver.Silent, Limit: window{Limit: 100, Length: 10 * time.Second, Kind: testserver.Sliding}}, 1000, 32)
	risen := silent(30, 30, 4000)
	risen.Allowance = 70 * time.Second // two thirds of the time that it takes to notice
	playLong(t, map[string]scenario{
		"2 a second":              remembers(silent(2, 5, 200), 1),
		"10 a second":             remembers(silent(10, 10, 1000), 1),
		"20 a second":             remembers(silent(20, 20, 2000), 1),
		"50 a second":             remembers(silent(50, 20, 2000), 1),
		"50 a second, in a fleet": remembers(silent(50, 20, 2000), 4),
		"a sliding window":        remembers(sliding.Target("", 1.32, 0.04), 1),
		"the limit has fallen":    changes(silent(50, 20, 1500), silent(10, 10, 1000).Target("", 1.265, 0.12)),
		"the limit has risen":     changes(silent(10, 10, 500), risen),
		"Kard's ramp has decayed": changes(kardJob(1.10, 0.005), kardJob(1.10, 0)),
		"a stated bucket":         changes(noryoJob(1.10, 0.02).Unprofiled(), noryoJob(1.10, 0.02).Unprofiled()),
		"a stated window":         changes(perMinuteJob(450), perMinuteJob(450)),
		"nothing learned":         forgets,
	})
}

func perMinuteJob(calls int) sim.Scenario {
	return sim.GitHub("", window{Limit: 300, Length: time.Minute, Kind: testserver.Anchored}, 0, calls, 1.10, 0.005)
}

func changes(today, tomorrow sim.Scenario) scenario {
	return func(t *testing.T, n *network) { onTwoDays(t, n, 4, today, tomorrow) }
}

func forgets(t *testing.T, n *network) {
	server := testserver.Direct{Handler: testserver.NewSilent(bucket{Capacity: 1000, PerSecond: 1000}, conditions)}
	timed(t, sim.Job{Calls: 50, Workers: 8, URL: sim.OtherURL}, n.member(t, server))
	time.Sleep(14 * time.Minute)
	assert.NotEmpty(t, Peek(t, n, "api.test"))
	time.Sleep(2 * time.Minute)
	assert.Empty(t, Peek(t, n, "api.test"))
}
