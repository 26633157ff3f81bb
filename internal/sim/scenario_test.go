package sim

import (
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

// misbehaving is a client, given the base transport and a way to copy the request.
type misbehaving func(base http.RoundTripper, fresh func() *http.Request) (*http.Response, error)

type misbehavingTransport struct {
	base http.RoundTripper
	act  misbehaving
}

func (m misbehavingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return m.act(m.base, func() *http.Request {
		fresh := req.Clone(req.Context())
		fresh.Body, _ = req.GetBody()
		return fresh
	})
}

// retryEvery resends a refused request after a fixed pause.
func retryEvery(pause time.Duration) misbehaving {
	return func(base http.RoundTripper, fresh func() *http.Request) (*http.Response, error) {
		for {
			resp, err := base.RoundTrip(fresh())
			if err != nil || resp.StatusCode != http.StatusTooManyRequests {
				return resp, err
			}
			_ = resp.Body.Close()
			time.Sleep(pause)
		}
	}
}

func TestCheckCatchesEachMisbehaviour(t *testing.T) {
	once := func(base http.RoundTripper, fresh func() *http.Request) (*http.Response, error) {
		return base.RoundTrip(fresh())
	}
	twice := func(base http.RoundTripper, fresh func() *http.Request) (*http.Response, error) {
		if resp, err := base.RoundTrip(fresh()); err == nil {
			_ = resp.Body.Close()
		}
		return base.RoundTrip(fresh())
	}
	limited := styled(testserver.RetryAfter, anchored(10, 10*second), 30, 30).Target("", 1.05, 1)
	for want, c := range map[string]struct {
		scenario Scenario
		act      misbehaving
	}{
		"":                        {limited, retryEvery(10 * second)},
		"20 lost":                 {limited, once},
		"30 repeated":             {silent(testserver.NoLimit, 30, 30), twice},
		`[1-9]\d* retried early`:  {limited, retryEvery(5 * second)},
		"took .* over 1.05":       {limited, retryEvery(15 * second)},
		"30 refused, over 50":     {limited.Target("", 1.05, 0.5), retryEvery(10 * second)},
		"cut off .* 15... reques": {limited.roundTrip(ms), retryEvery(0)},
		"cut off after 20m":       {limited, retryEvery(20 * minute)},
		// Each of these is answered with a 200.
		"25 lost": {shopify(perSecond(1, 50), 0, 30, 30), once},
	} {
		synctest.Test(t, func(t *testing.T) {
			err := c.scenario.Check(c.scenario.Run(0, func(base http.RoundTripper) []*http.Client {
				return []*http.Client{{Transport: misbehavingTransport{base, c.act}}}
			}))
			if want == "" {
				assert.NoError(t, err)
			} else if assert.Error(t, err, want) {
				assert.Regexp(t, want, err.Error())
			}
		})
	}
}

func TestDoomedCallsAreNeitherTimedNorLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := silent(testserver.NoLimit, 100, 20).doomed(3, 0, minute).Target("", 1.5, 0)
		result := s.Run(0, func(base http.RoundTripper) []*http.Client {
			return []*http.Client{{Transport: misbehavingTransport{base, retryEvery(minute)}}}
		})
		assert.NoError(t, s.Check(result))
		assert.Equal(t, [2]int{97, 3}, [2]int{result.Applied, result.Spurious})
	})
}

func TestScenariosHaveDistinctNames(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range slices.Concat(Targets(), Variations(), NoryoReads(), Messy(), Providers(), TokenJobs(), ProviderVariations(), Reports()) {
		assert.False(t, seen[s.Name] || s.Name == "", s.Name)
		seen[s.Name] = true
	}
}
