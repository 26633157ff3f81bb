package client_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/chance"
)

const (
	get, post = http.MethodGet, http.MethodPost
	itemsURL  = "http://api.test/items"
	payment   = `{"amount":100}`
)

// virtually runs a subtest in virtual time, which also fails it if a goroutine leaks.
func virtually(t *testing.T, name string, test func(*testing.T)) {
	defer chance.FollowClock()() // so that the jitter is the same in every run
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// step is how a scripted server answers one request.
type step func(*http.Request) (*http.Response, error)

// answer takes headers as "Name: value".
func answer(status int, body string, headers ...string) step {
	return func(req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			resp.Header.Add(name, value)
		}
		return resp, nil
	}
}

func failWith(err error) step { return func(*http.Request) (*http.Response, error) { return nil, err } }

func after(delay time.Duration, then step) step {
	return func(req *http.Request) (*http.Response, error) { time.Sleep(delay); return then(req) }
}

var (
	ok               = answer(200, "ok")
	unavailable      = answer(503, "unavailable")
	dropped          = failWith(io.ErrUnexpectedEOF)
	hang        step = func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	}
)

func refusal(retryAfter string, headers ...string) step {
	return answer(429, "slow down", append(headers, "Retry-After: "+retryAfter)...)
}

type arrival struct {
	at              time.Duration
	path, key, body string
}

// script is a base transport that takes its steps in turn, and repeats the last.
type script struct {
	steps   []step
	started time.Time
	open    atomic.Int64

	mu       sync.Mutex
	arrivals []arrival
}

// scripted also checks, when the test ends, that every response body was closed.
func scripted(t *testing.T, opts []client.Option, steps ...step) (*http.Client, *script) {
	s := &script{steps: steps, started: time.Now()}
	hc, err := client.Wrap(&http.Client{Transport: s}, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.Zero(t, s.open.Load(), "response bodies left open") })
	return hc, s
}

func with(opts ...client.Option) []client.Option { return opts }

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
		_ = req.Body.Close()
	}
	s.mu.Lock()
	next := s.steps[min(len(s.arrivals), len(s.steps)-1)]
	s.arrivals = append(s.arrivals, arrival{time.Since(s.started), req.URL.Path, call.HeaderValue(req.Header, "Idempotency-Key"), string(body)})
	s.mu.Unlock()
	resp, err := next(req)
	if resp != nil {
		s.open.Add(1)
		source := resp.Body
		resp.Body = &closeWatcher{source, sync.OnceFunc(func() { s.open.Add(-1); _ = source.Close() })}
	}
	return resp, err
}

func (s *script) seen() []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

type closeWatcher struct {
	io.Reader
	closed func()
}

func (c *closeWatcher) Close() error { c.closed(); return nil }

// reply is a finished call.
type reply struct {
	status int
	body   string
	err    error
}

func request(ctx context.Context, method, url string) *http.Request {
	var body io.Reader
	if method != get {
		body = strings.NewReader(payment)
	}
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		panic(err)
	}
	return req
}

func do(hc *http.Client, req *http.Request) reply {
	resp, err := hc.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(body), err}
}

func send(hc *http.Client, method string) reply {
	return do(hc, request(context.Background(), method, itemsURL))
}

func together(calls int, each func(n int)) {
	var running sync.WaitGroup
	for n := range calls {
		running.Go(func() { each(n) })
	}
	running.Wait()
}

var succeeded = reply{status: 200, body: "ok"}
