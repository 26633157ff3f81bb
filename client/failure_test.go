package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
)

var unreachable = failWith(&net.OpError{Op: "dial", Err: errors.New("connection refused")})

func TestWriteWithAnUnknownResultIsResentOnlyWhereKeysAreHonoured(t *testing.T) {
	for name, option := range map[string]client.Option{"default": nil, "Kard": client.Kard()} {
		for _, method := range []string{post, http.MethodPatch, http.MethodPut, http.MethodDelete} {
			virtually(t, name+" "+method, func(t *testing.T) {
				hc, server := scripted(t, with(option), dropped, ok)
				err := send(hc, method).err
				require.Len(t, server.seen(), 1)
				assert.ErrorIs(t, err, retry.ErrUnknown)
				assert.NotErrorIs(t, err, retry.ErrNotSent)
				assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
				var failure *retry.Error
				require.ErrorAs(t, err, &failure)
				assert.Equal(t, server.seen()[0].key, failure.Key)
			})
		}
	}
	for name, option := range map[string]client.Option{"Noryo": client.Noryo(), "declared": client.WithKeysHonored()} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, with(option), dropped, unavailable, refusal("1"), ok)
			assert.Equal(t, succeeded, send(hc, post))
			seen := server.seen()
			require.Len(t, seen, 4)
			require.NoError(t, uuid.Validate(seen[0].key))
			for _, attempt := range seen {
				assert.Equal(t, seen[0].key, attempt.key)
				assert.Equal(t, payment, attempt.body)
			}
		})
	}
}

func TestWriteThatNeverLeftIsResent(t *testing.T) {
	virtually(t, "until it connects", func(t *testing.T) {
		hc, _ := scripted(t, nil, unreachable, unreachable, ok)
		assert.Equal(t, succeeded, send(hc, post))
	})
	virtually(t, "or runs out", func(t *testing.T) {
		hc, server := scripted(t, nil, unreachable)
		assert.ErrorIs(t, send(hc, post).err, retry.ErrNotSent)
		assert.Len(t, server.seen(), 4)
	})
}

func TestOneUnknownAttemptTaintsTheCall(t *testing.T) {
	for name, last := range map[string]step{"then unreachable": unreachable, "then refused for good": refusal("9999")} {
		virtually(t, name, func(t *testing.T) {
			hc, _ := scripted(t, with(client.Noryo()), dropped, last)
			assert.ErrorIs(t, send(hc, post).err, retry.ErrUnknown)
		})
	}
}

func TestLastResponseIsReturnedWhenAttemptsRunOut(t *testing.T) {
	for attempts, option := range map[int]client.Option{4: nil, 2: client.WithMaxAttempts(2)} {
		virtually(t, "", func(t *testing.T) {
			hc, server := scripted(t, with(option), unavailable)
			assert.Equal(t, reply{status: 503, body: "unavailable"}, send(hc, get))
			assert.Len(t, server.seen(), attempts)
		})
	}
}

type endless struct{ read int }

func (e *endless) Read(into []byte) (int, error) { e.read += len(into); return len(into), nil }

func TestDiscardedBodiesAreDrainedWithinBounds(t *testing.T) {
	withBody := func(body io.ReadCloser) step {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: body}, nil
		}
	}
	virtually(t, "short, endless and stalled", func(t *testing.T) {
		short, long := strings.NewReader("unavailable"), &endless{}
		stalled, _ := io.Pipe()
		hc, server := scripted(t, nil, withBody(io.NopCloser(short)), withBody(io.NopCloser(long)), withBody(stalled), ok)
		assert.Equal(t, succeeded, send(hc, get))
		assert.Zero(t, short.Len())
		assert.LessOrEqual(t, long.read, 64<<10)
		assert.Less(t, time.Since(server.started), 5*time.Second)
	})
}

func TestAttemptTimeout(t *testing.T) {
	timeout := client.WithAttemptTimeout(2 * time.Second)
	virtually(t, "lets a hang be retried", func(t *testing.T) {
		hc, server := scripted(t, with(timeout), hang, ok)
		assert.Equal(t, succeeded, send(hc, get))
		assert.InDelta(t, 2.25, server.seen()[1].at.Seconds(), 0.13)
	})
	virtually(t, "is the Timeout of a client that is wrapped", func(t *testing.T) {
		server := &script{steps: []step{hang, ok}, started: time.Now()}
		hc, err := client.Wrap(&http.Client{Transport: server, Timeout: 2 * time.Second}, client.WithRate(0.1, 1))
		require.NoError(t, err)
		assert.Equal(t, succeeded, send(hc, get))
		assert.InDelta(t, 10, server.seen()[1].at.Seconds(), 0.1)
	})
	virtually(t, "leaves a write unknown", func(t *testing.T) {
		hc, _ := scripted(t, with(timeout), hang, ok)
		err := send(hc, post).err
		assert.ErrorIs(t, err, retry.ErrUnknown)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
	virtually(t, "starts after queueing", func(t *testing.T) {
		hc, server := scripted(t, with(timeout, client.WithRate(1, 1)), func(req *http.Request) (*http.Response, error) {
			deadline, _ := req.Context().Deadline()
			assert.Equal(t, 2*time.Second, time.Until(deadline))
			return ok(req)
		})
		together(10, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
		assert.Len(t, server.seen(), 10)
	})
	virtually(t, "lasts until the body is closed", func(t *testing.T) {
		var attempt context.Context
		hc, _ := scripted(t, with(timeout), func(req *http.Request) (*http.Response, error) { attempt = req.Context(); return ok(req) })
		resp, err := hc.Get(itemsURL)
		require.NoError(t, err)
		assert.NoError(t, attempt.Err())
		require.NoError(t, resp.Body.Close())
		assert.Error(t, attempt.Err())
	})
}

func TestConflictIsRetriedOnlyAfterOurOwnUnknownAttempt(t *testing.T) {
	inUse := answer(409, "key in use")
	opts := with(client.Noryo(), client.WithAttemptTimeout(time.Second))
	for name, c := range map[string]struct {
		steps            []step
		status, requests int
	}{
		"after a timeout": {[]step{hang, inUse, ok}, 200, 3},
		"a few times":     {[]step{hang, inUse}, 409, 4},
		"at first":        {[]step{inUse, ok}, 409, 1},
		"after a refusal": {[]step{refusal("1"), inUse, ok}, 409, 2},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, opts, c.steps...)
			assert.Equal(t, c.status, send(hc, post).status)
			seen := server.seen()
			require.Len(t, seen, c.requests)
			assert.Equal(t, seen[0].key, seen[len(seen)-1].key)
		})
	}
}

func TestRetriesCanBeTurnedOff(t *testing.T) {
	virtually(t, "for the client", func(t *testing.T) {
		hc, _ := scripted(t, with(client.WithoutRetries()), refusal("1"), ok)
		assert.Equal(t, refused, send(hc, get))
	})
	virtually(t, "for one call", func(t *testing.T) {
		hc, _ := scripted(t, nil, refusal("1"), refusal("1"), ok)
		assert.Equal(t, refused, do(hc, request(retry.Disable(t.Context()), get, itemsURL)))
		assert.Equal(t, succeeded, send(hc, get))
	})
}

func TestRetryBudget(t *testing.T) {
	fast := with(client.WithRate(1e6, 1000))
	virtually(t, "keeps an outage from being multiplied, and refills", func(t *testing.T) {
		current := unavailable
		hc, server := scripted(t, fast, func(req *http.Request) (*http.Response, error) { return current(req) })
		together(1000, func(int) { assert.Equal(t, 503, send(hc, get).status) })
		// The budget holds 50 retries, and gains one a second.
		assert.LessOrEqual(t, len(server.seen()), 1000+50+int(time.Since(server.started).Seconds()))
		assert.Less(t, time.Since(server.started), time.Minute)

		current = ok
		together(10, func(int) { send(hc, get) })
		current = unavailable
		before := len(server.seen())
		send(hc, get)
		assert.GreaterOrEqual(t, len(server.seen()), before+4)
	})
	virtually(t, "is not drained by refusals", func(t *testing.T) {
		steps := append(slices.Repeat([]step{after(time.Millisecond, refusal("1"))}, 500), unavailable, unavailable, unavailable, ok)
		hc, _ := scripted(t, fast, steps...)
		together(500, func(int) { assert.Equal(t, succeeded, send(hc, get)) })
	})
}

func TestContextErrorsStillMatch(t *testing.T) {
	for name, c := range map[string]struct {
		first step
		kind  error
	}{"in flight": {hang, retry.ErrUnknown}, "between attempts": {refusal("10"), retry.ErrNotSent}} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, nil, c.first)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, cancel)
			err := do(hc, request(ctx, post, itemsURL)).err
			assert.ErrorIs(t, err, context.Canceled)
			assert.ErrorIs(t, err, c.kind)
			assert.Equal(t, time.Second, time.Since(server.started))
		})
	}
	virtually(t, "in the queue", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithRate(0.1, 1)), ok)
		send(hc, post)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := do(hc, request(ctx, post, itemsURL)).err
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, retry.ErrNotSent)
		assert.Len(t, server.seen(), 1)
	})
}

func TestBaseTransportCanSayThatNothingLeft(t *testing.T) {
	unsigned := failWith(fmt.Errorf("signing: %w", retry.ErrNotSent))
	virtually(t, "the write is sent again", func(t *testing.T) {
		hc, _ := scripted(t, nil, unsigned, ok)
		assert.Equal(t, succeeded, send(hc, post))
	})
	virtually(t, "it does not clear an earlier attempt", func(t *testing.T) {
		hc, _ := scripted(t, with(client.WithKeysHonored()), dropped, unsigned)
		err := send(hc, post).err
		assert.ErrorIs(t, err, retry.ErrUnknown)
		assert.NotErrorIs(t, err, retry.ErrNotSent)
	})
}

func TestAnAWSSignatureIsNeverSentStale(t *testing.T) {
	for name, c := range map[string]struct {
		life time.Duration
		sign func(req *http.Request, date string)
	}{
		"in a header": {5 * time.Minute, func(req *http.Request, date string) { req.Header.Set("X-Amz-Date", date) }},
		"in the URL":  {time.Minute, func(req *http.Request, date string) { req.URL.RawQuery = "X-Amz-Expires=60&X-Amz-Date=" + date }},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, with(client.WithRate(0.2, 1)), ok)
			together(120, func(int) {
				req := request(t.Context(), post, itemsURL)
				c.sign(req, time.Now().UTC().Format("20060102T150405Z"))
				if err := do(hc, req).err; err != nil {
					assert.ErrorIs(t, err, retry.ErrNotSent)
					assert.ErrorContains(t, err, "signature")
				}
			})
			seen := server.seen()
			assert.InDelta(t, (c.life - 10*time.Second).Seconds(), seen[len(seen)-1].at.Seconds(), 6)
		})
	}
}
