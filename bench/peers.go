package main

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// setting is what the clients are given for one job.
type setting struct {
	base    http.RoundTripper
	limit   toldLimit
	options client.Option
	tokens  *sim.TokenJob
	// limitOf replaces limit where the server keeps several.
	limitOf func(*http.Request) (name string, limit testserver.Limit)
}

type contender struct {
	name, settings string
	connect        func(setting) *http.Client
}

// contenders has evenpace first.
var contenders = []contender{
	{"evenpace", "The provider's profile for Kard and Noryo, and no options elsewhere, unless the job's name says otherwise. " +
		"It is told the starting rate in the clean jump from 400 RPS, and starts at 18,000 a second against the limit of 20,000.", paced},
	{"retryablehttp", "go-retryablehttp as it comes: four retries, after Retry-After or else 1 to 30 s.", retryableDefaults},
	{"retryablehttp, unlimited", "The same, with no end to its retries.", retryableUnlimited},
	{"retryablehttp + rate (told)", "Unlimited retries, each attempt through an x/time/rate limiter set to the true limit: " +
		"a bucket's rate and burst, or a window's even rate. A cap on open requests is kept by a semaphore.", forEachLimit(retryableLimited)},
	{"failsafe-go (told)", "Its HTTP retry policy (Retry-After, or else 0.1 to 30 s) with no end, around its rate limiter set to the true limit: " +
		"bursty for a fixed window (with 0.1 s to spare) or a bucket that takes over a second to fill, and smooth otherwise. A cap on open requests is kept by a semaphore.", forEachLimit(failsafeLimited)},
	{"AWS adaptive", "The AWS SDK's adaptive retryer, with no limit on attempts and no retry quota. " +
		"It finds the rate from refusals, and does not read Retry-After. At most 32 calls wait inside it at once.", awsAdaptive},
}

// tokenContenders has evenpace first.
var tokenContenders = []contender{
	contenders[0], contenders[2],
	{"rate (told every size)", "For the token jobs: unlimited retries, each attempt through two x/time/rate limiters for its model, " +
		"set to the true limits on requests and on tokens, and told each prompt's tokens.", toldEverySize},
}

// field is the clients that run: all of them, or evenpace alone.
func (b *bench) field(all []contender) []contender {
	if b.withPeers {
		return all
	}
	return all[:1]
}

func (b *bench) describeContenders() error {
	b.paragraph("## The clients")
	b.tableHead("Client", "Settings")
	for _, c := range b.field(slices.Concat(contenders, tokenContenders[2:])) {
		b.row(c.name, c.settings)
	}
	b.endBlock()
	b.paragraph("Each cell of a comparison is the time over the ideal, then the refusals over the calls, then any calls abandoned. " +
		"A peer's figure is bold where it finished the job and did better than evenpace.")
	return nil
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

func retryableLimited(s setting) *http.Client {
	if s.limit.shape == openCap {
		s.base = atMostOpen(s.limit.count, s.base)
		return retryableUnlimited(s)
	}
	base, limiter := s.base, rate.NewLimiter(rate.Limit(s.limit.perSecond()), 1)
	if s.limit.shape == tokenBucket {
		limiter = rate.NewLimiter(limiter.Limit(), s.limit.count)
	}
	s.base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
		if err := limiter.Wait(req.Context()); err != nil {
			return nil, err
		}
		return base.RoundTrip(req)
	})
	return retryableUnlimited(s)
}

const fixedWindowMargin = 100 * time.Millisecond

//nolint:bodyclose // The responses here are only type arguments.
func failsafeLimited(s setting) *http.Client {
	retries := failsafehttp.NewRetryPolicyBuilder().WithMaxRetries(-1).WithBackoff(100*time.Millisecond, 30*time.Second).Build()
	if s.limit.shape == openCap {
		return &http.Client{Transport: failsafehttp.NewRoundTripper(translate(atMostOpen(s.limit.count, s.base)), retries)}
	}
	limiter := ratelimiter.NewSmoothBuilder[*http.Response](uint(s.limit.count), s.limit.per)
	switch {
	case s.limit.shape == fixedWindow:
		// Without a margin, each burst races the server's reset.
		limiter = ratelimiter.NewBurstyBuilder[*http.Response](uint(s.limit.count), s.limit.per+fixedWindowMargin)
	case s.limit.shape == tokenBucket && s.limit.per > time.Second:
		limiter = ratelimiter.NewBurstyBuilder[*http.Response](uint(s.limit.count), s.limit.per)
	}
	return &http.Client{Transport: failsafehttp.NewRoundTripper(translate(s.base), retries, limiter.WithMaxWaitTime(time.Hour).Build())}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// newPool is a transport with enough idle connections for any of the jobs.
func newPool() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 1024} }
