package client_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"
)

// Each server here states its limit in a way that only its provider does.
func TestOddWaysOfStatingALimitAreFollowed(t *testing.T) {
	const prompt = `{"model":"m","max_tokens":1000}`
	for name, c := range map[string]struct {
		server         func() step
		calls, refused int
		within         time.Duration
	}{
		"Amazon's rate": {calls: 100, refused: 8, within: 105 * 182 * time.Second, server: func() step {
			bucket := rate.NewLimiter(0.0055, 5)
			return func(req *http.Request) (*http.Response, error) {
				if !bucket.Allow() {
					return answer(429, "")(req)
				}
				return answer(200, "", "x-amzn-RateLimit-Limit: 0.0055")(req)
			}
		}},
		"Azure's reset of 0": {calls: 300, refused: 9, within: 13 * time.Minute, server: func() step {
			var spent []time.Time
			return func(req *http.Request) (*http.Response, error) {
				for len(spent) > 0 && time.Since(spent[0]) >= time.Minute {
					spent = spent[1:]
				}
				if len(spent) == 30 {
					return refusal(fmt.Sprint(int(time.Until(spent[0].Add(time.Minute)).Seconds())+1), "Retry-After-Ms: 0")(req)
				}
				spent = append(spent, time.Now())
				return answer(200, "", "x-ratelimit-limit-tokens: 30000", "x-ratelimit-reset-tokens: 0",
					fmt.Sprint("x-ratelimit-remaining-tokens: ", 30000-1000*len(spent)))(req)
			}
		}},
		"an Anthropic workspace": {calls: 300, refused: 3, within: 10 * time.Minute, server: func() step {
			bucket := rate.NewLimiter(500, 30000)
			return func(req *http.Request) (*http.Response, error) {
				status := 200
				if !bucket.AllowN(time.Now(), 1000) {
					status = 429
				}
				var headers []string
				for kind, figures := range map[string][2]float64{"input-tokens": {4e6, 4e6}, "output-tokens": {8e5, 8e5}, "tokens": {30000, bucket.Tokens()}} {
					prefix, full := "anthropic-ratelimit-"+kind, time.Now().Add(time.Duration(float64(time.Minute)*(1-figures[1]/figures[0])))
					headers = append(headers, fmt.Sprintf("%s-limit: %.0f", prefix, figures[0]),
						fmt.Sprintf("%s-remaining: %.0f000", prefix, figures[1]/1000), prefix+"-reset: "+full.Format(time.RFC3339))
				}
				return answer(status, "", headers...)(req)
			}
		}},
	} {
		virtually(t, name, func(t *testing.T) {
			var mu sync.Mutex
			serve := c.server()
			hc, server := scripted(t, nil, after(60*time.Millisecond, func(req *http.Request) (*http.Response, error) {
				mu.Lock()
				defer mu.Unlock()
				return serve(req)
			}))
			var taken, done atomic.Int64
			started := time.Now()
			together(8, func(int) {
				for taken.Add(1) <= int64(c.calls) {
					req, _ := http.NewRequestWithContext(t.Context(), post, itemsURL, strings.NewReader(prompt))
					if do(hc, req).status == 200 {
						done.Add(1)
					}
				}
			})
			assert.EqualValues(t, c.calls, done.Load())
			assert.LessOrEqual(t, len(server.seen())-c.calls, c.refused)
			assert.Less(t, time.Since(started), c.within)
		})
	}
}

func TestABanIsWaitedOut(t *testing.T) {
	virtually(t, "Binance's 418", func(t *testing.T) {
		lifted := time.Now().Add(2 * time.Minute)
		hc, server := scripted(t, nil, func(req *http.Request) (*http.Response, error) {
			if left := time.Until(lifted); left > 0 {
				return answer(418, "", fmt.Sprint("Retry-After: ", int(left.Seconds())+1))(req)
			}
			return ok(req)
		})
		together(200, func(int) { assert.Equal(t, 200, send(hc, post).status) })
		assert.Less(t, len(server.seen()), 200+20)
	})
}
