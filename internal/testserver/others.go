package testserver

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

func tooMany(d decision) *reply {
	return jsonReply(http.StatusTooManyRequests, `{"message":"too many requests"}`).set("Retry-After", wholeSeconds(d.wait))
}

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
	return newServer(api{
		newLimiter: window.start,
		refuse:     tooMany,
		announce: func(_ *http.Request, answer *reply, d decision) {
			answer.header.Set("RateLimit-Policy", fmt.Sprintf(`"default";q=%d;w=%d`, d.limit, wholeSeconds(window.Length)))
			answer.header.Set("RateLimit", fmt.Sprintf(`"default";r=%d;t=%d`, d.remaining, wholeSeconds(d.reset)))
		},
	}, options)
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
	return newServer(api{
		newLimiter: bucket.start,
		refuse:     tooMany,
		announce: func(_ *http.Request, answer *reply, d decision) {
			answer.set("X-RateLimit-Limit-Requests", d.limit).set("X-RateLimit-Remaining-Requests", d.remaining)
			answer.header.Set("X-RateLimit-Reset-Requests", d.reset.Round(time.Millisecond).String())
		},
	}, options)
}

// NewSilent enforces a bucket and says nothing but a bare 429.
func NewSilent(bucket Bucket, options Options) *Server {
	return newServer(api{
		newLimiter: bucket.start,
		refuse:     func(decision) *reply { return jsonReply(http.StatusTooManyRequests, "{}") },
	}, options)
}

// NewSilentWindow enforces a window and says nothing but 429 with Retry-After.
func NewSilentWindow(window Window, options Options) *Server {
	return newServer(api{newLimiter: window.start, refuse: tooMany}, options)
}
