package storetest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
)

// onTwoDays runs one job, and a day later another, each in new processes.
func onTwoDays(t *testing.T, n *network, size int, today, tomorrow sim.Scenario) (first, second sim.Result) {
	run := func(job sim.Scenario, seed uint64) sim.Result {
		return job.Run(seed, func(base http.RoundTripper) []*http.Client { return n.fleet(t, size, base, job.Profile) })
	}
	first = run(today, *seed)
	time.Sleep(24 * time.Hour)
	second = run(tomorrow, *seed+1)
	t.Logf("%s: %v, then %v", t.Name(), first, second)
	assert.NoError(t, tomorrow.Check(second))
	return first, second
}

func remembers(job sim.Scenario, size int) scenario {
	return func(t *testing.T, n *network) {
		first, second := onTwoDays(t, n, size, job, job)
		assert.Greater(t, first.Refused, second.Refused, "the first run had nothing to learn")
		assert.LessOrEqual(t, second.Refused, 4)
	}
}
