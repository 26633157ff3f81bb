package sdks_test

import (
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

const token = "octo"

func newGitHub(t *testing.T, paced factory) *github.Client {
	hc, err := paced.New()
	require.NoError(t, err)
	sdk, err := github.NewClient(
		github.WithHTTPClient(hc),
		github.WithAuthToken(token),
		github.WithDisableRateLimitCheck(),
	)
	require.NoError(t, err)
	return sdk
}

func TestGitHub(t *testing.T) {
	// Each worker reads one issue after another, through three hourly quotas.
	const reads = 3000
	crawl := func(t *testing.T, workers int, newSDK func(*testing.T, factory) *github.Client) (failedWorkers int, stats testserver.Stats) {
		hourly := testserver.Window{Limit: 1000, Length: time.Hour, Kind: testserver.Anchored}
		server := testserver.NewFullGitHub(testserver.GitHubLimits{Core: hourly}, testserver.Options{Latency: time.Second})
		sdk, each := newSDK(t, over(server)), reads/workers
		return job(t, server, workers, func(worker int) error {
			for n := range each {
				if _, _, err := sdk.Issues.Get(t.Context(), "octo", "repo", 1+worker*each+n); err != nil {
					return err
				}
			}
			return nil
		}), server.Stats()
	}
	virtually(t, "the recipe", func(t *testing.T) {
		failed, stats := crawl(t, 20, newGitHub)
		assert.Zero(t, failed)
		assert.Equal(t, testserver.Stats{Requests: reads}, stats)
	})
	virtually(t, "its own check fails calls that would only queue", func(t *testing.T) {
		failed, _ := crawl(t, 1, func(t *testing.T, paced factory) *github.Client {
			hc, err := paced.New()
			require.NoError(t, err)
			sdk, err := github.NewClient(github.WithHTTPClient(hc), github.WithAuthToken(token))
			require.NoError(t, err)
			return sdk
		})
		assert.Positive(t, failed)
	})
}
