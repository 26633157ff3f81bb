package retry

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/verdict"
)

// loop runs the attempts after the first. retryablehttp drives it, but on a
// stand-in request: given the real one, its inner http.Client would follow
// redirects, quote the URL in errors and close the shared pool's connections.
func (e *exchange) loop() {
	client := retryablehttp.Client{
		HTTPClient: &http.Client{Transport: &stepper{exchange: e}},
		RetryMax:   math.MaxInt,
		CheckRetry: func(context.Context, *http.Response, error) (bool, error) { return e.pause > 0, nil },
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return e.pause },
	}
	pausing, stop := context.WithCancel(e.req.Context())
	defer stop()
	if e.state.Open != nil {
		defer context.AfterFunc(e.state.Open, stop)()
	}
	standIn := (&http.Request{URL: &url.URL{}, Header: http.Header{}}).WithContext(pausing)
	last, err := client.Do(&retryablehttp.Request{Request: standIn})
	if err != nil {
		// Only a pause ends so.
		e.err, e.outcome = cmp.Or(e.req.Context().Err(), call.ErrShutDown), NotSent
		return
	}
	_ = last.Body.Close()
}

// stepper makes one attempt each time round the loop, except the first.
type stepper struct {
	*exchange
	started bool
}

func (s *stepper) RoundTrip(*http.Request) (*http.Response, error) {
	if s.started {
		s.attempt()
	}
	s.started = true
	if s.pause > 0 {
		s.setAside()
	}
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

// setAside drains a response that is to be retried, within Peek's bounds, and
// keeps it if that read it all.
func (e *exchange) setAside() {
	if e.outcome == NotSent {
		return
	}
	e.held = nil
	if e.resp != nil {
		if _, whole := verdict.Peek(e.resp); whole {
			e.held, e.heldOutcome, e.heldVerdict = e.resp, e.outcome, e.state.Verdict
		}
		_ = e.resp.Body.Close()
		e.resp = nil
	}
}
