package main

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/ratelimiter"
	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/client"
)

// toldLimit is a server's true limit, as given to the peers that need one.
type toldLimit struct {
	count int
	per   time.Duration
	shape limitShape
}

type limitShape int

const (
	evenRate    limitShape = iota // or a sliding window, which is best spent evenly
	fixedWindow                   // count may go at once, in each window
	tokenBucket                   // count may go at once, on top of the rate
)

func bucketOf(burst, perSecond int) toldLimit {
	return toldLimit{burst, time.Duration(burst) * time.Second / time.Duration(perSecond), tokenBucket}
}

func (l toldLimit) perSecond() float64 { return float64(l.count) / l.per.Seconds() }

// setting is what the clients are given for one job.
type setting struct {
	base    http.RoundTripper
	limit   toldLimit
	options client.Option
}

type contender struct {
	name, settings string
	connect        func(setting) *http.Client
}

// contenders has evenpace first.
var contenders = []contender{
	{"evenpace", "The provider's profile for Kard and Noryo, and no options elsewhere, unless the job's name says otherwise. " +
		"It is told the starting rate in the jump from 400 RPS.", paced},
	{"retryablehttp", "go-retryablehttp as it comes: four retries, after Retry-After or else 1 to 30 s.", retryableDefaults},
	{"retryablehttp, unlimited", "The same, with no end to its retries.", retryableUnlimited},
	{"retryablehttp + rate (told)", "Unlimited retries, each attempt through an x/time/rate limiter set to the true limit: " +
		"a bucket's rate and burst, or a window's even rate.", retryableLimited},
	{"failsafe-go (told)", "Its HTTP retry policy (Retry-After, or else 0.1 to 30 s) with no end, around its rate limiter set to the true limit: " +
		"bursty for a fixed window (with 0.1 s to spare) or a bucket that takes over a second to fill, and smooth otherwise.", failsafeLimited},
	{"AWS adaptive", "The AWS SDK's adaptive retryer, with no limit on attempts and no retry quota. " +
		"It finds the rate from refusals, and does not read Retry-After. At most 32 calls wait inside it at once.", awsAdaptive},
}

func (b *bench) contenders() []contender {
	if b.withPeers {
		return contenders
	}
	return contenders[:1]
}

func (b *bench) describeContenders() {
	b.tableHead("Client", "Settings")
	for _, c := range b.contenders() {
		b.row(c.name, c.settings)
	}
	b.endBlock()
	if b.withPeers {
		b.paragraph("The two told peers know each fixed limit, even where evenpace has to find it, less what another service takes. " +
			"For Kard they have the highest fixed rate that is safe from the start: 100 a second, or 400 in the jump. " +
			"Every peer but the first sees GitHub's 403 as a 429 whose Retry-After is the time to the reset.")
	}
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
	c := retryable(translateGitHub(s.base))
	c.RetryMax = math.MaxInt32
	return c.StandardClient()
}

func retryableLimited(s setting) *http.Client {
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
	limiter := ratelimiter.NewSmoothBuilder[*http.Response](uint(s.limit.count), s.limit.per)
	switch {
	case s.limit.shape == fixedWindow:
		// Without a margin, each burst races the server's reset.
		limiter = ratelimiter.NewBurstyBuilder[*http.Response](uint(s.limit.count), s.limit.per+fixedWindowMargin)
	case s.limit.shape == tokenBucket && s.limit.per > time.Second:
		limiter = ratelimiter.NewBurstyBuilder[*http.Response](uint(s.limit.count), s.limit.per)
	}
	retries := failsafehttp.NewRetryPolicyBuilder().WithMaxRetries(-1).WithBackoff(100*time.Millisecond, 30*time.Second)
	return &http.Client{Transport: failsafehttp.NewRoundTripper(translateGitHub(s.base), retries.Build(), limiter.WithMaxWaitTime(time.Hour).Build())}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// translateGitHub is the glue that a careful user of any peer would write.
func translateGitHub(base http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusForbidden || resp.Header.Get("X-RateLimit-Remaining") != "0" {
			return resp, err
		}
		reset, _ := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
		date, _ := http.ParseTime(resp.Header.Get("Date"))
		resp.StatusCode = http.StatusTooManyRequests
		resp.Header.Set("Retry-After", strconv.FormatInt(reset-date.Unix(), 10))
		return resp, nil
	})
}

// newPool is a transport with enough idle connections for any of the jobs.
func newPool() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 1024} }
