package below

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/evenpace-go/evenpace/internal/call"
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
		resp, err := Adapt(&retryablehttp.RoundTripper{Client: theirs}).RoundTrip(req)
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

type hidden struct {
	name string
	next http.RoundTripper
}

func (h *hidden) RoundTrip(req *http.Request) (*http.Response, error) { return h.next.RoundTrip(req) }

type counting struct {
	calls atomic.Int64
	Next  http.RoundTripper
}

func (c *counting) RoundTrip(req *http.Request) (*http.Response, error) {
	c.calls.Add(1)
	return c.Next.RoundTrip(req)
}

func retrying(base http.RoundTripper) http.RoundTripper {
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: base}, RetryMax: 3,
		CheckRetry: retryablehttp.DefaultRetryPolicy, Backoff: retryablehttp.DefaultBackoff,
	}}
}

func withToken(base http.RoundTripper) http.RoundTripper {
	return &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}), Base: base}
}

func post(t *testing.T, transport http.RoundTripper, url string) (status int, err error) {
	return postOf(t, transport, url, "{}")
}

func postOf(t *testing.T, transport http.RoundTripper, url, body string) (status int, err error) {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestRetryablehttpIsFoundUnderWrappers(t *testing.T) {
	for name, wrap := range map[string]func(http.RoundTripper) http.RoundTripper{
		"oauth2":              withToken,
		"an unexported field": func(base http.RoundTripper) http.RoundTripper { return &hidden{"named", base} },
		"a value":             func(base http.RoundTripper) http.RoundTripper { return struct{ http.RoundTripper }{withToken(base)} },
		"itself":              retrying,
	} {
		server := &counter{status: http.StatusTooManyRequests}
		theirs := wrap(retrying(server))
		status, err := post(t, Adapt(theirs), "http://api.test/pay")
		require.NoError(t, err, name)
		require.Equal(t, []int{http.StatusTooManyRequests, 1}, []int{status, server.requests}, name)

		_, err = post(t, theirs, "http://api.test/pay")
		require.ErrorContains(t, err, "giving up after 4", "the user's own stack still retries")
	}
}

func TestAWrapperWithStateIsNotCopied(t *testing.T) {
	wrapper := &counting{Next: withToken(&counter{status: http.StatusOK})}
	_, err := post(t, Adapt(wrapper), "http://api.test/pay")
	require.NoError(t, err)
	require.EqualValues(t, 1, wrapper.calls.Load())
}

func TestOnlyKnownStacksAreTrustedToTrace(t *testing.T) {
	loop := &hidden{}
	loop.next = loop
	require.True(t, call.Traces(Adapt(withToken(retrying(nil)))))
	require.False(t, call.Traces(Adapt(&hidden{next: &http.Transport{}})))
	require.False(t, call.Traces(Adapt(loop)))
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAnUnknownTransportResendsOnlyUnderAnotherCredential(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var applied atomic.Int64
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); err != nil || r.Header.Get("Authorization") == "stale" {
				w.WriteHeader(http.StatusUnauthorized)
			} else if applied.Add(1); r.URL.Path == "/gateway" {
				w.WriteHeader(http.StatusBadGateway)
			}
		}))
		server.EnableHTTP2 = http2
		server.StartTLS()
		// resending tries each token in turn, until one draws a 200.
		resending := func(tokens ...string) http.RoundTripper {
			return Adapt(transportFunc(func(req *http.Request) (resp *http.Response, err error) {
				for n, token := range tokens {
					again := req.Clone(req.Context())
					again.Header = http.Header{"Authorization": {token}, "X-Retry-Count": {strconv.Itoa(n)}}
					again.Body, _ = req.GetBody()
					if resp, err = server.Client().Transport.RoundTrip(again); err != nil || resp.StatusCode == http.StatusOK {
						break
					}
					_ = resp.Body.Close()
				}
				return resp, err
			}))
		}
		for _, body := range []string{"{}", ""} {
			status, err := postOf(t, resending("stale", "fresh"), server.URL, body)
			require.NoError(t, err)
			require.Equal(t, http.StatusOK, status)

			_, err = postOf(t, resending("fresh", "fresh"), server.URL+"/gateway", body)
			require.ErrorIs(t, err, errResendStopped)
		}
		// The server reads a connection in order, so a resend would have come before this, whatever its result.
		_, _ = post(t, resending("stale"), server.URL)
		server.Close()
		require.EqualValues(t, 4, applied.Load(), "HTTP/2: %v", http2)
	}
}

func TestAnAnswerMayOvertakeTheWordThatItsRequestIsWritten(t *testing.T) {
	g := &guard{cancel: func() {}}
	for _, token := range []string{"stale", "fresh"} {
		g.gotConn(httptrace.GotConnInfo{})
		g.wroteField("authorization", []string{token})
		g.gotAnswer()
		g.wroteHeaders()
	}
	require.False(t, g.stopped)
}

// redirected is a read that a redirect has led to url from another origin.
func redirected(t *testing.T, url string) *http.Request {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(t, err)
	req.Response = &http.Response{Request: httptest.NewRequest(http.MethodGet, "http://api.test/file", nil)}
	return req
}

func TestARedirectGoesAroundOAuth2UnderAWrapperWithState(t *testing.T) {
	var arrived http.Header
	wrapper := &counting{Next: withToken(transportFunc(func(req *http.Request) (*http.Response, error) {
		arrived = req.Header
		return &http.Response{Body: http.NoBody}, nil
	}))}
	resp, err := Adapt(wrapper).RoundTrip(redirected(t, "http://files.test/"))
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	require.Empty(t, arrived)
}

type signing struct {
	next   http.RoundTripper
	header string
}

func (s signing) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(s.header, "added")
	return s.next.RoundTrip(req)
}

func TestWhatATransportAddsDoesNotReachAnotherOrigin(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		var leaked atomic.Bool
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Acme")+r.Header.Get("X-Signature") != "" {
				leaked.Store(true)
			}
			_, _ = io.WriteString(w, "file "+r.Header.Get("Traceparent"))
		}))
		download := func(base http.RoundTripper) string {
			resp, err := Adapt(base).RoundTrip(redirected(t, server.URL))
			require.NoError(t, err)
			defer resp.Body.Close()
			body, _ := io.ReadAll(resp.Body)
			return string(body)
		}
		if server.EnableHTTP2 = http2; http2 {
			server.StartTLS()
		} else {
			server.Start()
			require.Equal(t, "file ", download(transportFunc(signing{server.Client().Transport, "X-Acme"}.RoundTrip)), "a function hides what it holds")
		}
		for header, want := range map[string]string{"X-Acme": "file ", "X-Signature": "file ", "Traceparent": "file added"} {
			require.Equal(t, want, download(&counting{Next: signing{server.Client().Transport, header}}))
		}
		server.Close()
		require.False(t, leaked.Load(), "HTTP/2: %v", http2)
	}
}
