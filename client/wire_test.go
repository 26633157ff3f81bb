package client_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
)

// These tests use real connections, because they pin what net/http does.

type opaque struct{ http.RoundTripper }

func TestNetHTTPDoesNotResendAWriteByItself(t *testing.T) {
	writesThrough := func(t *testing.T, hc *http.Client, body, header string) (int64, error) {
		var writes atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Method == post && assert.NotEmpty(t, r.Header.Get(header)) && writes.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
		}))
		defer server.Close()
		// Only a connection that has been used before draws the resend.
		require.NoError(t, do(hc, request(t.Context(), get, server.URL)).err)
		req, err := http.NewRequest(post, server.URL, strings.NewReader(body))
		require.NoError(t, err)
		req.Header.Set(header, "key")
		err = do(hc, req).err
		return writes.Load(), err
	}
	for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		for _, body := range []string{payment, ""} {
			t.Run(header+" "+body, func(t *testing.T) {
				writes, _ := writesThrough(t, &http.Client{Transport: &http.Transport{}}, body, header)
				require.EqualValues(t, 2, writes, "bare net/http repeats the write")

				for _, base := range []http.RoundTripper{nil, opaque{&http.Transport{}}} {
					hc, err := client.Wrap(&http.Client{Transport: base})
					require.NoError(t, err)
					writes, err = writesThrough(t, hc, body, header)
					assert.EqualValues(t, 1, writes)
					assert.ErrorIs(t, err, retry.ErrUnknown)
				}
			})
		}
	}
}

func TestARetryingBaseDoesNotRepeatAWrite(t *testing.T) {
	retrying := func() http.RoundTripper {
		theirs := retryablehttp.NewClient()
		theirs.Logger, theirs.RetryWaitMin, theirs.RetryWaitMax = nil, 0, 0
		return theirs.StandardClient().Transport
	}
	lose := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		base   http.RoundTripper
		body   string
		ending http.HandlerFunc
	}{
		"lost reply": {retrying(), payment, lose},
		"500":        {retrying(), payment, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }},
		"redirect to a 429": {retrying(), payment, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/receipt", http.StatusSeeOther)
		}},
		"lost reply, under a wrapper":          {opaque{retrying()}, payment, lose},
		"lost reply, under a wrapper, no body": {opaque{retrying()}, "", lose},
	} {
		t.Run(name, func(t *testing.T) {
			var writes atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == get {
					w.Header().Set("Retry-After", "9999")
					w.WriteHeader(http.StatusTooManyRequests)
					return
				}
				writes.Add(1)
				c.ending(w, r)
			}))
			defer server.Close()
			hc, err := client.Wrap(&http.Client{Transport: c.base})
			require.NoError(t, err)
			resp, err := hc.Post(server.URL, "application/json", strings.NewReader(c.body))
			if err == nil {
				defer resp.Body.Close()
				err = client.ResponseError(resp)
			}
			assert.ErrorIs(t, err, retry.ErrUnknown)
			assert.NotErrorIs(t, err, context.Canceled)
			assert.EqualValues(t, 1, writes.Load())
		})
	}
}

func TestABaseMayFetchATokenBeforeAWrite(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }))
	defer server.Close()
	hc, err := client.Wrap(&http.Client{Transport: step(func(req *http.Request) (*http.Response, error) {
		require.Equal(t, succeeded, do(server.Client(), request(req.Context(), post, server.URL+"/token")))
		return server.Client().Transport.RoundTrip(req)
	})})
	require.NoError(t, err)
	for _, body := range []string{payment, ""} {
		req, err := http.NewRequest(post, server.URL, strings.NewReader(body))
		require.NoError(t, err)
		assert.Equal(t, succeeded, do(hc, req))
	}
}

// HTTP/2 frames that end the first stream.
var (
	goAway        = []byte{0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
	refusedStream = []byte{0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, 7}
	protocolError = []byte{0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, 1}
)

// answerWith speaks enough HTTP/2 to send one frame after a request's headers.
func answerWith(conn net.Conn, ending []byte) {
	const preface, headersFrame, settingsFrame = 24, 1, 4
	_, _ = io.CopyN(io.Discard, conn, preface)
	_, _ = conn.Write([]byte{0, 0, 0, settingsFrame, 0, 0, 0, 0, 0})
	for frame := make([]byte, 9); frame[3] != headersFrame; {
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(frame)>>8))
	}
	_, _ = conn.Write(ending)
	_, _ = conn.Write(goAway)
	_, _ = io.Copy(io.Discard, conn)
}

type firstIsEnded struct {
	net.Listener
	config *tls.Config
	ending []byte
	done   atomic.Bool
}

func (l *firstIsEnded) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || l.done.Swap(true) {
		return conn, err
	}
	go func() {
		defer conn.Close()
		answerWith(tls.Server(conn, l.config), l.ending)
	}()
	return l.Accept()
}

func TestHTTP2WriteIsSentAgainOnlyIfUnprocessed(t *testing.T) {
	certified := httptest.NewUnstartedServer(nil)
	certified.EnableHTTP2 = true
	certified.StartTLS()
	certified.Close()

	for name, row := range map[string]struct {
		ending []byte
		body   io.Reader
		resent int64
	}{
		"GOAWAY":                  {goAway, strings.NewReader(payment), 1},
		"GOAWAY, one-shot body":   {goAway, io.MultiReader(strings.NewReader(payment)), 1},
		"REFUSED_STREAM":          {refusedStream, strings.NewReader(payment), 1},
		"PROTOCOL_ERROR":          {protocolError, strings.NewReader(payment), 0},
		"PROTOCOL_ERROR, no body": {protocolError, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var resent atomic.Int64
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				resent.Add(1)
				_, _ = io.Copy(w, r.Body)
			}))
			listener := &firstIsEnded{Listener: server.Listener, config: certified.TLS, ending: row.ending}
			server.Listener, server.EnableHTTP2 = listener, true
			server.StartTLS()
			defer server.Close()

			hc, err := client.Wrap(server.Client(), client.Kard())
			require.NoError(t, err)
			req, err := http.NewRequest(post, server.URL, row.body)
			require.NoError(t, err)
			if got := do(hc, req); row.resent == 0 {
				assert.ErrorIs(t, got.err, retry.ErrUnknown)
			} else {
				assert.Equal(t, reply{status: 200, body: payment}, got)
			}
			assert.Equal(t, row.resent, resent.Load())
		})
	}
}

func TestFailureBeforeAConnectionIsNotSent(t *testing.T) {
	closed, untrusted := httptest.NewServer(nil), httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed.Close()
	for url, attempts := range map[string]int{closed.URL: 2, untrusted.URL: 1, "ftp://127.0.0.1/": 1} {
		hc, err := client.New(client.WithMaxAttempts(2))
		require.NoError(t, err)
		var failure *retry.Error
		require.ErrorAs(t, do(hc, request(t.Context(), post, url)).err, &failure)
		assert.ErrorIs(t, failure, retry.ErrNotSent, url)
		assert.Equal(t, attempts, failure.Attempts, url)
	}
}

func TestConnectionsOutliveRetries(t *testing.T) {
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down", http.StatusServiceUnavailable) }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	hc, err := client.New(client.WithMaxAttempts(2))
	require.NoError(t, err)
	for range 2 {
		assert.Equal(t, 503, do(hc, request(t.Context(), get, server.URL)).status)
	}
	assert.EqualValues(t, 1, connections.Load())
	hc.CloseIdleConnections()
	do(hc, request(retry.Disable(t.Context()), get, server.URL))
	assert.EqualValues(t, 2, connections.Load())
}
