package client_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestAnInvalidOptionIsNamed(t *testing.T) {
	for name, options := range map[string][]client.Option{
		"WithRate":           {client.WithRate(0, 1), client.WithRate(math.NaN(), 1), client.WithRate(math.Inf(1), 1), client.WithRate(1, 0)},
		"WithRamp":           {client.WithRamp(throttle.Ramp{}), client.WithRamp(throttle.Ramp{Floor: 1, Growth: -1})},
		"WithStartRate":      {client.WithStartRate(-1), client.Combine(client.WithRate(1, 1), client.WithStartRate(5))},
		"WithMaxRate":        {client.WithMaxRate(0)},
		"WithMaxInFlight":    {client.WithMaxInFlight(0)},
		"WithScope":          {client.WithScope(nil)},
		"WithDialect":        {client.WithDialect(nil)},
		"WithRefusalStatus":  {client.WithRefusalStatus(), client.WithRefusalStatus(200)},
		"WithStore":          {client.WithStore(nil)},
		"WithFailClosed":     {client.WithFailClosed()},
		"WithFleetSize":      {client.WithFleetSize(0), client.WithFleetSize(4)},
		"WithMaxAttempts":    {client.WithMaxAttempts(0)},
		"WithWaitLimit":      {client.WithWaitLimit(0)},
		"WithAttemptTimeout": {client.WithAttemptTimeout(-1)},
		"WithBodyBuffer":     {client.WithBodyBuffer(0)},
		"WithKeyHeader":      {client.WithKeyHeader(""), client.WithKeyHeader("two words"), client.WithKeyHeader("A\r\nB")},
		"Kard and Noryo":     {client.Combine(client.Kard(), client.Noryo())},
		"WithLogger":         {client.WithLogger(nil)},
		"WithMonitor":        {client.WithMonitor(nil)},
	} {
		for _, option := range options {
			hc, err := client.New(option)
			assert.ErrorContains(t, err, name)
			assert.Nil(t, hc)
		}
	}
}

func TestWrapLeavesTheOriginalAlone(t *testing.T) {
	base := &http.Transport{}
	original := &http.Client{Transport: base, Timeout: time.Hour}
	wrapped, err := client.Wrap(original)
	require.NoError(t, err)
	assert.Same(t, base, original.Transport)
	assert.NotEqual(t, original.Transport, wrapped.Transport)
	assert.Equal(t, time.Hour, original.Timeout)
}

func TestAnOptionWinsOverAProfile(t *testing.T) {
	virtually(t, "that comes after it", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithRate(1, 1), client.Noryo()), ok)
		together(3, func(int) { send(hc, post) })
		assert.InDelta(t, 2, server.seen()[2].at.Seconds(), 0.01)
	})
}
