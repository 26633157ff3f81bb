package evenpacetest_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/evenpacetest"
)

const url = "https://api.test/v2/issuers/acme/rewards"

// pay returns the status, or zero if there was no answer.
func pay(ctx context.Context, hc *http.Client, url string, n int) int {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(`{"n":%d}`, n)))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer key")
	req.Header.Set("Content-Type", "application/json")
	resp, err := hc.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestEachServerAllowsItsBurstAndThenItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, c := range map[string]struct {
			api              *evenpacetest.Server
			burst, perSecond int
		}{
			"Kard":   {evenpacetest.Kard(evenpacetest.Options{}), 400, 100},
			"Noryo":  {evenpacetest.Noryo(evenpacetest.Options{}), 60, 5},
			"Bucket": {evenpacetest.Bucket(7, 20, evenpacetest.Options{}), 20, 7},
		} {
			for range 2 {
				for n := range 500 {
					pay(t.Context(), &http.Client{Transport: c.api}, url, n)
				}
				time.Sleep(time.Second)
			}
			assert.Len(t, c.api.Ledger(), c.burst+c.perSecond, name)
			assert.Equal(t, 1000-c.burst-c.perSecond, c.api.Refused(), name)
		}
	})
}

func TestALostReplyIsAppliedInMemoryAndOverANetwork(t *testing.T) {
	for _, overNetwork := range []bool{false, true} {
		api := evenpacetest.Bucket(100, 100, evenpacetest.Options{LoseEvery: 2})
		hc, origin := &http.Client{Transport: api}, "https://api.test"
		if overNetwork {
			server := httptest.NewServer(api)
			defer server.Close()
			hc, origin = server.Client(), server.URL
		}
		var statuses []int
		for n := range 4 {
			statuses = append(statuses, pay(t.Context(), hc, origin+"/pay?now=1", n))
		}
		assert.Equal(t, []int{200, 0, 200, 0}, statuses)
		require.Len(t, api.Ledger(), 4)
		assert.Equal(t, evenpacetest.Write{Method: "POST", URI: "/pay?now=1", Body: `{"n":1}`}, api.Ledger()[1])
	}
}

func TestNoryoReplaysWhatItLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := evenpacetest.Noryo(evenpacetest.Options{RoundTrip: 100 * time.Millisecond, LoseEvery: 1})
		hc, err := client.Wrap(&http.Client{Transport: api}, client.Noryo())
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, pay(t.Context(), hc, url, 0))
		require.Len(t, api.Ledger(), 1)
		assert.NotEmpty(t, api.Ledger()[0].Key)
	})
}

func TestACallerThatGivesUpDoesNotWaitForTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := evenpacetest.Kard(evenpacetest.Options{RoundTrip: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		started := time.Now()
		assert.Zero(t, pay(ctx, &http.Client{Transport: api}, url, 0))
		assert.Equal(t, time.Second, time.Since(started))
		assert.Len(t, api.Ledger(), 1)
	})
}

func TestImpossibleFiguresPanic(t *testing.T) {
	for _, perSecond := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		assert.Panics(t, func() { evenpacetest.Bucket(perSecond, 1, evenpacetest.Options{}) }, "%v", perSecond)
	}
	assert.Panics(t, func() { evenpacetest.Bucket(1, 0, evenpacetest.Options{}) })
	assert.Panics(t, func() { evenpacetest.Kard(evenpacetest.Options{LoseEvery: -1}) })
	assert.Panics(t, func() { evenpacetest.Noryo(evenpacetest.Options{RoundTrip: -1}) })
}
