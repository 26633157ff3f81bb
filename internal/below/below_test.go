package below

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"
)

// counter gives every request one status, or loses the reply if that is zero.
type counter struct{ status, requests int }

func (c *counter) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.requests++; c.status == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: c.status, Header: http.Header{"Location": {"/next"}}, Body: http.NoBody, Request: req}, nil
}

func TestRetryablehttpSendsEachRequestOnce(t *testing.T) {
	for _, status := range []int{0, http.StatusSeeOther, http.StatusTooManyRequests, http.StatusInternalServerError} {
		server := &counter{status: status}
		theirs := &retryablehttp.Client{
			HTTPClient: &http.Client{Transport: server}, RetryMax: 3,
			CheckRetry: retryablehttp.DefaultRetryPolicy, Backoff: retryablehttp.DefaultBackoff,
		}
		req, err := http.NewRequest(http.MethodPost, "http://api.test/pay", strings.NewReader("{}"))
		require.NoError(t, err)
		resp, err := WithoutRetries(&retryablehttp.RoundTripper{Client: theirs}).RoundTrip(req)
		if status == 0 {
			require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		} else {
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, status, resp.StatusCode)
		}
		require.Equal(t, 1, server.requests, "status %d", status)
		require.Nil(t, theirs.HTTPClient.CheckRedirect, "the user's client was changed")
	}
}

func TestAnyOtherTransportIsLeftAlone(t *testing.T) {
	base := &counter{}
	require.Same(t, base, WithoutRetries(base))
}
