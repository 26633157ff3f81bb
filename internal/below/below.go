// Package below adapts the transport that a user puts under the client.
package below

import (
	"cmp"
	"context"
	"net/http"

	"github.com/hashicorp/go-retryablehttp"
)

// WithoutRetries returns base, or, if base is go-retryablehttp's, a copy that
// sends each request once. Its own retries would pass the pacer by, and repeat
// a write after a lost reply or a 500. Its hooks, logger and timeout still apply.
func WithoutRetries(base http.RoundTripper) http.RoundTripper {
	retrying, is := base.(*retryablehttp.RoundTripper)
	if !is {
		return base
	}
	theirs := cmp.Or(retrying.Client, retryablehttp.NewClient())
	inner := *cmp.Or(theirs.HTTPClient, &http.Client{})
	if inner.CheckRedirect == nil {
		// Followed down there, a redirect to a 429 would pass for a refusal of the write itself.
		inner.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &inner, Logger: theirs.Logger, RequestLogHook: theirs.RequestLogHook, ResponseLogHook: theirs.ResponseLogHook,
		CheckRetry:   func(context.Context, *http.Response, error) (bool, error) { return false, nil },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}
