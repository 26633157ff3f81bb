package retry_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/retry"
)

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func respond(status int, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func retrier(t *testing.T, config retry.Config, base baseFunc) func(ctx context.Context, method, path string) (int, error) {
	transport, err := retry.New(base, config)
	require.NoError(t, err)
	return func(ctx context.Context, method, path string) (int, error) {
		req, err := http.NewRequestWithContext(ctx, method, "http://api.test"+path, strings.NewReader("{}"))
		require.NoError(t, err)
		resp, err := transport.RoundTrip(req)
		if err != nil {
			return 0, err
		}
		return resp.StatusCode, resp.Body.Close()
	}
}

func TestRepeatableWritesAreRetriedAsReadsAre(t *testing.T) {
	for name, c := range map[string]struct {
		config   retry.Config
		ctx      context.Context
		attempts int
	}{
		"not declared":   {retry.Config{}, context.Background(), 1},
		"for the client": {retry.Config{RepeatableWrites: true}, context.Background(), 4},
		"for the call":   {retry.Config{}, retry.Repeatable(context.Background()), 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			send := retrier(t, c.config, func(*http.Request) (*http.Response, error) { attempts++; return nil, io.ErrUnexpectedEOF })
			_, err := send(c.ctx, http.MethodPost, "/")
			assert.ErrorIs(t, err, retry.ErrUnknown, name)
			assert.Equal(t, c.attempts, attempts, name)
		})
	}
}

func TestOverloadWhileOtherCallsAreAnswered(t *testing.T) {
	const calls = 200 // four times the budget
	for name, c := range map[string]struct {
		config           retry.Config
		method           string
		status, attempts int
	}{
		"a read gets more attempts, outside the budget": {retry.Config{}, http.MethodGet, 503, 10},
		"a gateway's error is overload too":             {retry.Config{}, http.MethodGet, 504, 10},
		"a stated bound holds":                          {retry.Config{MaxAttempts: 3}, http.MethodGet, 503, 3},
		"a write is not resent":                         {retry.Config{}, http.MethodPost, 503, 1},
		"another failure gets no more":                  {retry.Config{}, http.MethodGet, 500, 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			var attempts atomic.Int64
			send := retrier(t, c.config, func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/served" {
					return respond(200, "")
				}
				attempts.Add(1)
				return respond(c.status, "")
			})
			var shed sync.WaitGroup
			for range calls {
				shed.Go(func() { time.Sleep(time.Second); _, _ = send(t.Context(), c.method, "/shed") })
			}
			for range 1000 {
				_, _ = send(t.Context(), http.MethodGet, "/served")
				time.Sleep(200 * time.Millisecond)
			}
			shed.Wait()
			if c.status != 500 {
				assert.EqualValues(t, calls*c.attempts, attempts.Load(), name)
			} else {
				assert.Less(t, attempts.Load(), int64(calls+60), name)
			}
		})
	}
}

func TestALoneReadOutlastsAWindowThatIsShutWith503s(t *testing.T) {
	for name, c := range map[string]struct {
		shutFor time.Duration
		status  int
	}{"a window of ten seconds": {10 * time.Second, 200}, "an outage": {40 * time.Second, 503}} {
		synctest.Test(t, func(t *testing.T) {
			var reopens time.Time
			send := retrier(t, retry.Config{}, func(*http.Request) (*http.Response, error) {
				if time.Now().Before(reopens) {
					return respond(503, "")
				}
				reopens = time.Now().Add(c.shutFor)
				return respond(200, "")
			})
			time.Sleep(time.Second)
			_, _ = send(t.Context(), http.MethodGet, "/")
			status, err := send(t.Context(), http.MethodGet, "/")
			assert.NoError(t, err, name)
			assert.Equal(t, c.status, status, name)
		})
	}
}

func TestThePacersReasonReachesTheCaller(t *testing.T) {
	shut := errors.New("the server is shut until noon")
	for name, c := range map[string]struct {
		before []int
		kind   error
	}{"at first": {nil, retry.ErrNotSent}, "after a failure and a refusal": {[]int{500, 429}, retry.ErrUnknown}} {
		synctest.Test(t, func(t *testing.T) {
			attempts := 0
			send := retrier(t, retry.Config{RepeatableWrites: true}, func(*http.Request) (*http.Response, error) {
				if attempts++; attempts <= len(c.before) {
					return respond(c.before[attempts-1], "")
				}
				return nil, call.HeldBack{Cause: shut}
			})
			_, err := send(t.Context(), http.MethodPost, "/")
			assert.ErrorIs(t, err, c.kind, name)
			assert.ErrorIs(t, err, shut, name)
			assert.ErrorContains(t, err, "noon", name)
			assert.Equal(t, len(c.before)+1, attempts, name)
		})
	}
}

type closeRecorder struct {
	io.Reader
	closed bool
}

func (c *closeRecorder) Close() error { c.closed = true; return nil }

func TestAPanickingHookLeavesNoBodyOpen(t *testing.T) {
	body := &closeRecorder{Reader: strings.NewReader("ok")}
	send := retrier(t, retry.Config{OnAttempt: func(context.Context, retry.Attempt) { panic("hook") }}, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	})
	assert.Panics(t, func() { _, _ = send(t.Context(), http.MethodGet, "/") })
	assert.True(t, body.closed)
}

func TestAPauseEndsAtAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open, shutDown := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, shutDown)
		send := retrier(t, retry.Config{}, func(req *http.Request) (*http.Response, error) {
			call.StateFrom(req.Context()).Open = open
			return respond(429, "")
		})
		started := time.Now()
		_, err := send(t.Context(), http.MethodPost, "/")
		assert.ErrorIs(t, err, retry.ErrNotSent)
		assert.ErrorIs(t, err, call.ErrShutDown)
		assert.Equal(t, time.Millisecond, time.Since(started))
	})
}

func TestARefusalIsReturnedAtOnceIfARetryCouldNotBeAnsweredInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := retrier(t, retry.Config{}, func(req *http.Request) (*http.Response, error) {
			call.StateFrom(req.Context()).AnswerTime = time.Second
			return respond(429, "")
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		started := time.Now()
		status, _ := send(ctx, http.MethodPost, "/")
		assert.Equal(t, 429, status)
		assert.Zero(t, time.Since(started))
	})
}
