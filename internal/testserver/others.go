package testserver

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// NewGitHub imitates GitHub's primary limit, on a clock that is off by skew.
// Paths under /search/ are counted apart from the rest.
func NewGitHub(window Window, skew time.Duration, options Options) *Server {
	resource := func(r *http.Request) string {
		if strings.HasPrefix(r.URL.Path, "/search/") {
			return "search"
		}
		return "core"
	}
	return newServer(api{
		newLimiter: window.start,
		account:    resource,
		refuse: func(decision) *reply {
			return jsonReply(http.StatusForbidden, `{"message":"API rate limit exceeded"}`)
		},
		announce: func(r *http.Request, answer *reply, d decision) {
			clock := d.now.Add(skew)
			answer.header.Set("Date", clock.UTC().Format(http.TimeFormat))
			answer.header.Set("X-RateLimit-Resource", resource(r))
			answer.set("X-RateLimit-Limit", d.limit).set("X-RateLimit-Remaining", d.remaining).
				set("X-RateLimit-Reset", int(clock.Add(d.reset+time.Second-1).Unix()))
		},
	}, options)
}

// NewIETF announces a window in the RateLimit and RateLimit-Policy fields.
func NewIETF(window Window, options Options) *Server {
	return New(Rules{Limit: window, Style: IETF}, options)
}

// NewHTTPRate announces a window as go-chi/httprate does: its reset is rounded
// down, and its Retry-After is the whole window.
func NewHTTPRate(window Window, options Options) *Server {
	return newServer(api{
		newLimiter: window.start,
		refuse:     func(d decision) *reply { return tooMany(d).set("Retry-After", int(window.Length.Seconds())) },
		announce: func(_ *http.Request, answer *reply, d decision) {
			answer.set("X-RateLimit-Limit", d.limit).set("X-RateLimit-Remaining", d.remaining).
				set("X-RateLimit-Reset", int(d.now.Add(d.reset).Unix()))
		},
	}, options)
}

// NewShopify imitates the leaky bucket of Shopify's REST API.
func NewShopify(bucket Bucket, options Options) *Server {
	return newServer(api{
		newLimiter: bucket.start,
		refuse: func(d decision) *reply {
			answer := tooMany(d)
			answer.header.Set("Retry-After", "2.0")
			return answer
		},
		announce: func(_ *http.Request, answer *reply, d decision) {
			answer.header.Set("X-Shopify-Shop-Api-Call-Limit", fmt.Sprintf("%d/%d", d.limit-d.remaining, d.limit))
		},
	}, options)
}

// NewOpenAI announces a bucket with the time until it is full again.
func NewOpenAI(bucket Bucket, options Options) *Server {
	return New(Rules{Limit: bucket, Style: UntilFull}, options)
}

// NewSilent enforces a bucket and says nothing but a bare 429.
func NewSilent(bucket Bucket, options Options) *Server {
	return New(Rules{Limit: bucket, Style: Silent}, options)
}

// NewSilentWindow enforces a window and says nothing but 429 with Retry-After.
func NewSilentWindow(window Window, options Options) *Server {
	return New(Rules{Limit: window, Style: RetryAfter}, options)
}
