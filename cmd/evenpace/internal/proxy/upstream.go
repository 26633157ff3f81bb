package proxy

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"
)

// upstream lies beneath the client, which so hears of its errors as of any lost reply.
type upstream struct {
	base http.RoundTripper
	// timeout, if not zero, bounds the sending of a request and the wait for the
	// start of its answer. It does not bound the rest: a stream may last for hours.
	timeout time.Duration
}

func (u upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	inTime := func() bool { return true }
	if u.timeout > 0 {
		// The call's own context ends with its handler, and releases this one.
		ctx, cancel := context.WithCancel(req.Context())
		req, inTime = req.WithContext(ctx), time.AfterFunc(u.timeout, cancel).Stop
	}
	resp, err := u.base.RoundTrip(req)
	var fault error
	switch {
	case !inTime():
		fault = fmt.Errorf("no answer within --attempt-timeout: %w", os.ErrDeadlineExceeded)
	case err == nil && resp.StatusCode < http.StatusContinue:
		fault = fmt.Errorf("the API answered with the status %03d, which HTTP does not have", resp.StatusCode)
	default:
		return resp, err
	}
	if err == nil {
		_ = resp.Body.Close()
	}
	return nil, fault
}
