package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// throttlingError is an error that the SDK takes for a refusal.
type throttlingError struct{}

func (throttlingError) Error() string     { return "throttled" }
func (throttlingError) ErrorCode() string { return "Throttling" }

// awsTransport drives the SDK's retryer as the SDK's middleware does: a token
// for each attempt, the result fed back, and the retryer's own delay.
type awsTransport struct {
	base    http.RoundTripper
	retryer *retry.AdaptiveMode
	asking  chan struct{}
}

// maxAsking bounds the calls that wait inside the retryer. All of them wake
// for each token, which makes a simulation with hundreds of workers crawl.
const maxAsking = 32

func awsAdaptive(s setting) *http.Client {
	return &http.Client{Transport: awsTransport{translate(s.base), retry.NewAdaptiveMode(), make(chan struct{}, maxAsking)}}
}

// ticking makes each of the retryer's waits last a microsecond at least. One
// that rounds down to nothing would spin for ever in virtual time.
type ticking struct{ context.Context }

func (t ticking) Done() <-chan struct{} {
	time.Sleep(time.Microsecond)
	return t.Context.Done()
}

func (t awsTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		resp, err := t.attempt(req)
		if !errors.Is(err, throttlingError{}) {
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
	t.asking <- struct{}{}
	feedBack, err := t.retryer.GetAttemptToken(ticking{req.Context()})
	<-t.asking
	if err != nil {
		return nil, err
	}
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
	return nil, throttlingError{}
}
