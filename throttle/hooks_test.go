package throttle_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle"
)

// answering is a base transport whose responses have a body to close.
type answering struct {
	status int
	calls  atomic.Int64
}

func (a *answering) RoundTrip(*http.Request) (*http.Response, error) {
	a.calls.Add(1)
	return &http.Response{StatusCode: a.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func TestAHookThatPanicsLosesNoPlace(t *testing.T) {
	var armed bool
	explode := func() {
		if armed {
			armed = false
			panic("hook")
		}
	}
	for name, config := range map[string]throttle.Config{
		"OnWait":       {OnWait: func(context.Context, throttle.Wait) { explode() }},
		"OnRateChange": {OnRateChange: func(throttle.RateChange) { explode() }},
		"Judge":        {Judge: func(int, http.Header, []byte) throttle.Verdict { explode(); return throttle.Undecided }},
	} {
		synctest.Test(t, func(t *testing.T) {
			config.Rate, config.Burst, config.MaxInFlight = 1, 1, 1
			base := &answering{status: http.StatusOK}
			pacer, err := throttle.New(base, config)
			require.NoError(t, err)
			visit(pacer, "api.test")
			// It takes a few refusals and then an answer to change the rate.
			base.status = http.StatusTooManyRequests
			for range 3 {
				visit(pacer, "api.test")
			}
			base.status, armed = http.StatusOK, true
			assert.PanicsWithValue(t, "hook", func() { visit(pacer, "api.test") }, name)
			visit(pacer, "api.test")
			assert.Zero(t, pacer.States()[0].InFlight, name)
		})
	}
}

func TestOnWaitMayCallTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pacer *throttle.Transport
		var nested atomic.Bool
		base, started := &answering{status: http.StatusOK}, time.Now()
		pacer, err := throttle.New(base, throttle.Config{Rate: 1, Burst: 1, MaxInFlight: 1, OnWait: func(context.Context, throttle.Wait) {
			if !nested.Swap(true) {
				visit(pacer, "api.test")
			}
		}})
		require.NoError(t, err)
		visit(pacer, "api.test")
		visit(pacer, "api.test")
		assert.EqualValues(t, 3, base.calls.Load())
		assert.InDelta(t, 2.1, time.Since(started).Seconds(), 0.1, "three calls at one a second, and the hook's patience")
	})
}
