package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestInsight(t *testing.T) {
	virtually(t, "a monitor counts and shows the queue", func(t *testing.T) {
		var monitor client.Monitor
		hc, _ := scripted(t, with(client.WithRate(1, 1), client.WithMonitor(&monitor)), unavailable, ok)
		time.AfterFunc(100*time.Millisecond, func() {
			assert.Equal(t, []throttle.State{{Scope: "api.test", Host: "api.test", Rate: 1, Limit: 1, Balance: -1, Queued: 2, Sent: 1,
				HeldBy: "rate", QueueTime: 1900 * time.Millisecond}}, monitor.Snapshot().Scopes)
		})
		together(3, func(int) { send(hc, get) })
		final := monitor.Snapshot()
		assert.Equal(t, []int64{4, 0, 1, 1}, []int64{final.Sent, final.Refused, final.Failed, final.Retried})
		assert.Greater(t, final.Waited, 5*time.Second)
	})

	virtually(t, "hooks see attempts, waits and rates, and may call back in", func(t *testing.T) {
		var (
			monitor  client.Monitor
			mu       sync.Mutex
			outcomes []retry.Outcome
			waits    int
			rates    []float64
		)
		record := func(add func()) { monitor.Snapshot(); mu.Lock(); defer mu.Unlock(); add() }
		hc, _ := scripted(t, with(client.WithMonitor(&monitor), client.WithHooks(client.Hooks{
			OnAttempt:    func(_ context.Context, a retry.Attempt) { record(func() { outcomes = append(outcomes, a.Outcome) }) },
			OnWait:       func(context.Context, throttle.Wait) { record(func() { waits++ }) },
			OnRateChange: func(c throttle.RateChange) { record(func() { rates = append(rates, c.From, c.To) }) },
		})), refusal("2"), refusal("2"), dropped, unavailable, ok)
		send(hc, get)
		send(hc, get)
		assert.Equal(t, []retry.Outcome{retry.Refused, retry.Refused, retry.Unknown, retry.Failed, retry.Answered, retry.Answered}, outcomes)
		assert.Equal(t, 1, waits)
		require.NotEmpty(t, rates)
		assert.Less(t, rates[1], rates[0])
	})

	virtually(t, "the log says once what holds calls back", func(t *testing.T) {
		var log bytes.Buffer
		hc, _ := scripted(t, with(client.WithRate(5, 1), client.WithLogger(slog.New(slog.NewTextHandler(&log, nil)))), ok)
		together(100, func(int) { send(hc, get) })
		assert.Regexp(t, `^\S+ level=INFO msg="evenpace: calls are held back" scope=api.test by="rate, 5 a second; 95 queued for 19s"\n$`, log.String())
	})

	virtually(t, "a rival that spends four fifths of a key shows", func(t *testing.T) {
		var log bytes.Buffer
		var monitor client.Monitor
		scenario := sim.Noryo("", testserver.NoryoSandbox, 300, sim.Unbounded, sim.Unbounded)
		scenario.Neighbour = 4
		scenario.Profile = client.Combine(client.Noryo(), client.WithMonitor(&monitor), client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		time.AfterFunc(90*time.Second, func() {
			scope := monitor.Snapshot().Scopes[0]
			assert.Regexp(t, `^noryo.test/[0-9a-f]{8}$`, scope.Scope)
			assert.Equal(t, "quota", scope.HeldBy)
			assert.InDelta(t, 5, scope.Limit, 0.5)
			assert.InDelta(t, 0.8, scope.Others, 0.1)
			assert.InEpsilon(t, scope.Queued, scope.QueueTime.Seconds(), 0.2, "at one a second")
		})
		scenario.Try(1)
		assert.Contains(t, log.String(), "% spent by others")
		assert.LessOrEqual(t, strings.Count(log.String(), "held back"), 4, log.String())
	})

	virtually(t, "no credential reaches an error, a log or a snapshot", func(t *testing.T) {
		const target = "http://user:SECRET@api.test/items?token=SECRET"
		var told bytes.Buffer
		var monitor client.Monitor
		logger := slog.New(slog.NewTextHandler(&told, &slog.HandlerOptions{Level: slog.LevelDebug}))
		for _, profile := range []client.Option{nil, client.Noryo()} {
			hc, _ := scripted(t, with(profile, client.WithLogger(logger), client.WithMonitor(&monitor)),
				refusal("1", "Noryo-RateLimit-Limit: 60", "Noryo-RateLimit-Remaining: 0"),
				failWith(&url.Error{Op: "Get", URL: target, Err: io.ErrUnexpectedEOF}))
			req := request(t.Context(), get, target)
			req.Header.Set("Authorization", "Bearer SECRET")
			ours, found := errors.AsType[*retry.Error](do(hc, req).err)
			require.True(t, found)
			fmt.Fprintf(&told, "%v %+v", ours, monitor.Snapshot())
		}
		assert.Contains(t, told.String(), "outcome=refused")
		assert.NotContains(t, told.String(), "SECRET")
	})
}
