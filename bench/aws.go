package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// throttled is an error that the SDK takes for a refusal.
type throttled struct{}

func (throttled) Error() string     { return "throttled" }
func (throttled) ErrorCode() string { return "Throttling" }

// awsTransport drives the SDK's retryer as the SDK's middleware does: a token
// for each attempt, the result fed back, and the retryer's own delay.
type awsTransport struct {
	base    http.RoundTripper
	retryer *retry.AdaptiveMode
	// turn is held by the one call that is asking for a token.
	turn chan struct{}
}

func awsAdaptive(s setting) *http.Client {
	retryer := retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) { o.FailOnNoAttemptTokens = true })
	return &http.Client{Transport: awsTransport{translateGitHub(s.base), retryer, make(chan struct{}, 1)}}
}

// awaitToken polls, because the SDK's own wait can round down to nothing, and
// would then spin for ever in virtual time. Its bucket holds a second's tokens,
// so none is lost between polls.
func (t awsTransport) awaitToken(ctx context.Context) (feedBack func(error) error) {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	for {
		if feedBack, err := t.retryer.GetAttemptToken(ctx); err == nil {
			return feedBack
		}
		time.Sleep(time.Millisecond)
	}
}

func (t awsTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		resp, err := t.attempt(req)
		if !errors.Is(err, throttled{}) {
			return resp, err
		}
		delay, err := t.retryer.RetryDelay(attempt, err)
		if err != nil {
			return nil, err
		}
		time.Sleep(delay)
	}
}

func (t awsTransport) attempt(req *http.Request) (resp *http.Response, err error) {
	feedBack := t.awaitToken(req.Context())
	defer func() { _ = feedBack(err) }()
	req = req.Clone(req.Context())
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	resp, err = t.base.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode != http.StatusServiceUnavailable {
		return resp, err
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	_ = resp.Body.Close()
	return nil, throttled{}
}
