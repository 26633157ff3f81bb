package main

import (
	"math"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// setting is what the clients are given for one job.
type setting struct {
	base    http.RoundTripper
	limit   testserver.Limit
	options client.Option
}

type contender struct {
	name    string
	connect func(setting) *http.Client
}

// contenders has evenpace first. docs/performance.md gives their settings.
var contenders = []contender{
	{"evenpace", paced},
	{"retryablehttp, unlimited", retryableUnlimited},
	{"AWS adaptive", awsAdaptive},
	{"x/time/rate, told", retryableLimited},
	// Only the chart has this last one, which gives up on calls.
	{"retryablehttp", retryableDefaults},
}

// field is the clients that run: the peers too, or evenpace alone.
func (b *bench) field() []contender {
	if b.withPeers {
		return contenders[:len(contenders)-1]
	}
	return contenders[:1]
}

func paced(s setting) *http.Client {
	hc, err := client.Wrap(&http.Client{Transport: s.base}, s.options)
	if err != nil {
		panic(err)
	}
	return hc
}

func retryable(base http.RoundTripper) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.Logger, c.HTTPClient = nil, &http.Client{Transport: base}
	return c
}

func retryableDefaults(s setting) *http.Client { return retryable(s.base).StandardClient() }

func retryableUnlimited(s setting) *http.Client {
	c := retryable(translate(s.base))
	c.RetryMax = math.MaxInt32
	return c.StandardClient()
}

// retryableLimited is told the server's true limit.
func retryableLimited(s setting) *http.Client {
	switch limit := s.limit.(type) {
	case testserver.OpenCap:
		s.base = atMostOpen(int(limit), s.base)
	case testserver.Bucket:
		s.base = atMostRate(limit.PerSecond, limit.Capacity, s.base)
	case testserver.Window:
		perSecond := float64(limit.Limit) / limit.Length.Seconds()
		if limit.Kind == testserver.Sliding || limit.Kind == testserver.Weighted {
			perSecond *= slidingMargin
		}
		s.base = atMostRate(perSecond, 1, s.base)
	}
	return retryableUnlimited(s)
}

// slidingMargin is needed because a sliding window refuses some of an even rate that is exactly its limit.
const slidingMargin = 0.98

func atMostRate(perSecond float64, burst int, base http.RoundTripper) http.RoundTripper {
	limiter := rate.NewLimiter(rate.Limit(perSecond), burst)
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := limiter.Wait(req.Context()); err != nil {
			return nil, err
		}
		return base.RoundTrip(req)
	})
}

func atMostOpen(count int, base http.RoundTripper) http.RoundTripper {
	open := semaphore.NewWeighted(int64(count))
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := open.Acquire(req.Context(), 1); err != nil {
			return nil, err
		}
		defer open.Release(1)
		return base.RoundTrip(req)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newPool is a transport with enough idle connections for any of the jobs.
func newPool() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 1024} }
