package client_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
)

var refused = reply{status: 429, body: "slow down"}

func TestRetryAfterPastTheWaitLimitReturnsAtOnceAndWedgesNothing(t *testing.T) {
	for _, wait := range []string{"901", "1798217859", "9223372036854775807", "99999999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		virtually(t, wait, func(t *testing.T) {
			hc, server := scripted(t, nil, refusal(wait, "Noryo-RateLimit-Limit: 60", "Noryo-RateLimit-Remaining: 0"), ok)
			assert.Equal(t, refused, send(hc, post))
			assert.Zero(t, time.Since(server.started))
			assert.Equal(t, succeeded, send(hc, post))
			assert.Less(t, time.Since(server.started), time.Second)
		})
	}
}

func TestRetryComesNoEarlierThanTheServerAsks(t *testing.T) {
	const date = "Date: Tue, 15 Nov 1994 08:00:00 GMT" // years from the client's clock
	for name, c := range map[string]struct {
		refusal step
		wait    time.Duration
	}{
		"seconds":        {refusal("10"), 10 * time.Second},
		"decimal":        {refusal("29.997"), 29997 * time.Millisecond},
		"date":           {refusal("Tue, 15 Nov 1994 08:00:20 GMT", date), 20 * time.Second},
		"RFC 850 date":   {refusal("Tuesday, 15-Nov-94 08:00:20 GMT", date), 20 * time.Second},
		"asctime date":   {refusal("Tue Nov 15 08:00:20 1994", date), 20 * time.Second},
		"milliseconds":   {answer(429, "", "Retry-After-Ms: 4500"), 4500 * time.Millisecond},
		"absolute reset": {answer(403, "", date, "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 784886440"), 40 * time.Second},
		"over a reset":   {refusal("5", "RateLimit: limit=9, remaining=0, reset=50"), 5 * time.Second},
		"secondary":      {answer(403, `{"message":"You have exceeded a secondary rate limit"}`), time.Minute},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, nil, c.refusal, ok)
			require.Equal(t, succeeded, send(hc, post))
			retried := server.seen()[1].at
			assert.GreaterOrEqual(t, retried, c.wait)
			assert.Less(t, retried, c.wait+4*time.Second)
		})
	}
}

func TestRefusedCallsDoNotReturnTogether(t *testing.T) {
	// These are refused at one instant, so they need the true jitter.
	synctest.Test(t, func(t *testing.T) {
		const calls = 50
		steps := append(slices.Repeat([]step{after(time.Millisecond, refusal("10"))}, calls), ok)
		var mu sync.Mutex
		var pauses []time.Duration
		hc, _ := scripted(t, with(client.WithRate(1000, calls), client.WithHooks(client.Hooks{OnAttempt: func(_ context.Context, a retry.Attempt) {
			mu.Lock()
			defer mu.Unlock()
			if a.RetryIn > 0 {
				pauses = append(pauses, a.RetryIn)
			}
		}})), steps...)
		together(calls, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
		require.Len(t, pauses, calls)
		assert.GreaterOrEqual(t, slices.Min(pauses), 10*time.Second)
		assert.Greater(t, slices.Max(pauses)-slices.Min(pauses), 500*time.Millisecond)
	})
}

func TestUselessRetryAfterStillBacksOff(t *testing.T) {
	for _, wait := range []string{"0", "-5", "", "soon", "NaN", "1e9", "Tue, 15 Nov 1994 08:00:00 GMT"} {
		virtually(t, wait, func(t *testing.T) {
			hc, server := scripted(t, nil, append(slices.Repeat([]step{refusal(wait)}, 6), ok)...)
			require.Equal(t, succeeded, send(hc, post), "refusals do not use up attempts")
			seen := server.seen()
			for i := 1; i < len(seen); i++ {
				assert.GreaterOrEqual(t, seen[i].at-seen[i-1].at, 125*time.Millisecond<<(i-1), "retry %d", i)
			}
		})
	}
}

func TestRefusalThatOutlastsTheCallIsReturnedIntact(t *testing.T) {
	virtually(t, "deadline", func(t *testing.T) {
		hc, server := scripted(t, nil, refusal("30"))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		assert.Equal(t, refused, do(hc, request(ctx, post, itemsURL)))
		assert.Zero(t, time.Since(server.started))
	})
	for limit, option := range map[time.Duration]client.Option{15 * time.Minute: nil, time.Minute: client.WithWaitLimit(time.Minute)} {
		virtually(t, fmt.Sprint("wait limit of ", limit), func(t *testing.T) {
			hc, server := scripted(t, with(option), refusal("2"))
			assert.Equal(t, refused, send(hc, post))
			assert.LessOrEqual(t, time.Since(server.started), limit)
			assert.Greater(t, time.Since(server.started), limit-50*time.Second)
		})
	}
}

func TestWhatCountsAsARefusal(t *testing.T) {
	nginx := client.WithRefusalStatus(503)
	for name, c := range map[string]struct {
		option       client.Option
		first        step
		reads, posts int // requests that one call makes
	}{
		"429":                       {nil, answer(429, ""), 2, 2},
		"rate-limit 403":            {nil, answer(403, "", "X-RateLimit-Limit: 9", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 3"), 2, 2},
		"plain 403":                 {nil, answer(403, "", "X-RateLimit-Limit: 9", "X-RateLimit-Remaining: 8", "X-RateLimit-Reset: 3"), 1, 1},
		"503 with Retry-After":      {nil, answer(503, "", "Retry-After: 2"), 2, 1},
		"the same, keys honoured":   {client.WithKeysHonored(), answer(503, "", "Retry-After: 2"), 2, 2},
		"bare 503":                  {nil, unavailable, 2, 1},
		"bare 503, named":           {nginx, unavailable, 2, 2},
		"billing stop":              {nil, answer(429, `{"error":{"code":"insufficient_quota"}}`), 1, 1},
		"told not to retry":         {nil, answer(429, "", "X-Should-Retry: false"), 1, 1},
		"told to retry":             {nil, answer(409, "", "Stripe-Should-Retry: true"), 2, 1},
		"the same, keys honoured, ": {client.WithKeysHonored(), answer(409, "", "Stripe-Should-Retry: true"), 2, 2},
		"replayed error":            {client.WithKeysHonored(), answer(500, "", "Idempotent-Replayed: true"), 1, 1},
		"408":                       {nil, answer(408, ""), 2, 1},
		"400":                       {client.WithKeysHonored(), answer(400, ""), 1, 1},
		"207":                       {client.WithKeysHonored(), answer(207, `{"errors":[{}]}`), 1, 1},
	} {
		for method, requests := range map[string]int{get: c.reads, post: c.posts} {
			virtually(t, name+" "+method, func(t *testing.T) {
				hc, server := scripted(t, with(c.option), c.first, ok)
				require.NoError(t, send(hc, method).err)
				assert.Len(t, server.seen(), requests)
			})
		}
	}
}

func TestLongRefusalHoldsTheWholeScope(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		virtually(t, http.StatusText(status), func(t *testing.T) {
			hc, server := scripted(t, with(client.WithoutRetries()), answer(status, "", "Retry-After: 20"), ok)
			assert.Equal(t, status, send(hc, get).status)
			assert.Equal(t, succeeded, send(hc, get))
			assert.GreaterOrEqual(t, server.seen()[1].at, 20*time.Second)
		})
	}
}

func TestNonsenseHeadersNeitherStallNorUnleash(t *testing.T) {
	for name, headers := range map[string][]string{
		"text":            {"Noryo-RateLimit-Limit: lots", "Noryo-RateLimit-Remaining: some"},
		"negative":        {"Noryo-RateLimit-Limit: -60", "Noryo-RateLimit-Remaining: -1"},
		"zero size":       {"Noryo-RateLimit-Limit: 0", "Noryo-RateLimit-Remaining: 0"},
		"overflow":        {"Noryo-RateLimit-Limit: 99999999999999999999", "Noryo-RateLimit-Remaining: 99999999999999999999"},
		"above the limit": {"Noryo-RateLimit-Limit: 60", "Noryo-RateLimit-Remaining: 6000"},
		"huge and still":  {"Noryo-RateLimit-Limit: 100000000", "Noryo-RateLimit-Remaining: 99999999"},
		"far reset":       {"X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 99999999999"},
		"next week":       {`RateLimit: "a";r=0;t=604800`},
		"broken field":    {`RateLimit: "a;r=;;t`, "RateLimit-Policy: (;"},
		"cached":          {"Age: 30", "X-RateLimit-Limit: 60", "X-RateLimit-Remaining: 0", "X-RateLimit-Reset: 600"},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, nil, after(10*time.Millisecond, answer(200, "ok", headers...)))
			together(500, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
			assert.InDelta(t, 4.3, time.Since(server.started).Seconds(), 0.3, "the ramp's time for 500")
		})
	}
}
