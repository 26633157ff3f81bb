package client_test

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
)

func TestOptionsCoverTheHostHoweverTheServerDividesIt(t *testing.T) {
	const calls = 100
	for division, c := range map[string]struct{ path, header string }{
		"buckets":   {"/route-%c", "X-RateLimit-Bucket: %c"},
		"tokens":    {"/repos/%c", "X-RateLimit-Resource: %c"},
		"endpoints": {"/route-%c", "X-Rate-Limit-Remaining: 9%d"},
		"issuers":   {"/v2/issuers/%c/users", "X-Nothing: %c"},
	} {
		for name, option := range map[string]client.Option{
			"WithRate": client.WithRate(10, 1), "WithMaxRate": client.WithMaxRate(10), "WithMaxInFlight": client.WithMaxInFlight(1),
		} {
			virtually(t, division+" "+name, func(t *testing.T) {
				var left atomic.Int64
				left.Store(1e6)
				hc, server := scripted(t, with(option), after(100*time.Millisecond, func(req *http.Request) (*http.Response, error) {
					part := req.Header.Get("Authorization")[0]
					return answer(200, "ok", fmt.Sprintf(c.header, part), fmt.Sprint("X-RateLimit-Remaining: ", left.Add(-1)),
						"X-RateLimit-Reset: 60", "X-Rate-Limit-Reset: 60")(req)
				}))
				together(calls, func(n int) {
					part := 'a' + rune(n%5)
					req := request(t.Context(), get, "http://api.test"+fmt.Sprintf(c.path, part))
					req.Header.Set("Authorization", string(part))
					assert.Equal(t, succeeded, do(hc, req))
				})
				assert.InDelta(t, calls/10, time.Since(server.started).Seconds(), 0.3)
			})
		}
	}
}

func TestPathsThatNameNoQuotaRampAsOnASilentHost(t *testing.T) {
	virtually(t, "after one search", func(t *testing.T) {
		search := answer(200, "ok", "X-RateLimit-Resource: search", "X-RateLimit-Limit: 30", "X-RateLimit-Remaining: 29", "X-RateLimit-Reset: 60")
		hc, server := scripted(t, nil, search, after(10*time.Millisecond, ok))
		do(hc, request(t.Context(), get, "http://api.test/search"))
		together(500, func(int) { assert.Equal(t, succeeded, send(hc, get)) })
		assert.InDelta(t, 4.3, time.Since(server.started).Seconds(), 0.3, "the ramp's time for 500")
	})
}

func TestGitHubGraphQLIsCountedInPoints(t *testing.T) {
	const calls, workers, cost, hourly = 1200, 40, 10, 5000
	virtually(t, "three windows", func(t *testing.T) {
		var mu sync.Mutex
		var used, refused int
		var reset time.Time
		hc, server := scripted(t, nil, after(100*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			mu.Lock()
			if !time.Now().Before(reset) {
				used, reset = 0, time.Now().Add(time.Hour).Truncate(time.Second)
			}
			body := `{"data":{"viewer":{}}}`
			if used+cost > hourly {
				body, refused = `{"errors":[{"type":"RATE_LIMITED"}]}`, refused+1
			} else {
				used += cost
			}
			reply := answer(200, body, "X-RateLimit-Resource: graphql", fmt.Sprint("X-RateLimit-Limit: ", hourly),
				fmt.Sprint("X-RateLimit-Remaining: ", hourly-used), fmt.Sprint("X-RateLimit-Reset: ", reset.Unix()))
			mu.Unlock()
			return after(100*time.Millisecond, reply)(req)
		}))
		together(workers, func(int) {
			for range calls / workers {
				do(hc, request(t.Context(), post, "http://api.test/graphql"))
			}
		})
		assert.Zero(t, refused)
		assert.InDelta(t, 2, time.Since(server.started).Hours(), 0.05)
	})
}
