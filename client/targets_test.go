package client_test

import (
	"flag"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds each scenario runs with")

func meetsTarget(t *testing.T, scenario sim.Scenario) {
	t.Run(scenario.Name, func(t *testing.T) {
		t.Parallel()
		var ratio, refused float64
		for seed := range *seeds {
			synctest.Test(t, func(t *testing.T) {
				result := scenario.Run(seed, func(base http.RoundTripper) []*http.Client {
					hc, err := client.Wrap(&http.Client{Transport: base}, scenario.Profile)
					require.NoError(t, err)
					return []*http.Client{hc}
				})
				assert.NoError(t, scenario.Check(result), "seed %d", seed)
				ratio, refused = max(ratio, result.Ratio()), max(refused, result.RefusedShare())
			})
		}
		t.Logf("worst: %.3f of ideal, %.2f%% refused", ratio, 100*refused)
	})
}

func TestTargets(t *testing.T) {
	for _, scenario := range sim.Targets() {
		meetsTarget(t, scenario)
	}
}
