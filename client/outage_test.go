package client_test

import (
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func (s step) RoundTrip(req *http.Request) (*http.Response, error) { return s(req) }

var failures = map[string]step{
	"no connection": failWith(&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}),
	"dropped":       after(10*time.Millisecond, dropped),
	"502":           after(10*time.Millisecond, answer(502, "")),
}

// interrupted is a client whose requests do not reach the server between two times.
func interrupted(t *testing.T, server http.Handler, from, to time.Duration, instead step, opts ...client.Option) *http.Client {
	started := time.Now()
	hc, err := client.Wrap(&http.Client{Transport: step(func(req *http.Request) (*http.Response, error) {
		if elapsed := time.Since(started); elapsed >= from && elapsed < to {
			return instead(req)
		}
		return testserver.Direct{Handler: server}.RoundTrip(req)
	})}, opts...)
	require.NoError(t, err)
	return hc
}

func TestAnOutageEarnsNoRamp(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	for name, failure := range failures {
		virtually(t, name, func(t *testing.T) {
			server := testserver.NewKard(testserver.KardLimits{}, typical)
			hc := interrupted(t, server, 5*time.Second, 35*time.Second, failure, client.Kard())
			sim.Job{Calls: 12_000, Workers: 256, URL: sim.KardURL}.Run(hc)
			assert.Greater(t, server.Stats().Applied, 1500)
			assert.Zero(t, server.Stats().Refused)
		})
	}
}

func TestALearnedRateOutlastsAnOutage(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	outages := map[string]step{
		"429":                  after(10*time.Millisecond, answer(429, "")),
		"429 with Retry-After": after(10*time.Millisecond, refusal("10")),
		"503 with Retry-After": after(10*time.Millisecond, answer(503, "", "Retry-After: 30")),
	}
	for name, failure := range failures {
		outages[name] = failure
	}
	for name, outage := range outages {
		virtually(t, name, func(t *testing.T) {
			server := testserver.NewSilent(testserver.Bucket{Capacity: 10, PerSecond: 25}, typical)
			sim.Job{Calls: 5500, Workers: 32, URL: sim.OtherURL}.Run(interrupted(t, server, 60*time.Second, 90*time.Second, outage))
			assert.InEpsilon(t, 25, meanRate(server, 120, 210), 0.03)
			assert.Less(t, server.Stats().Refused, 80)
		})
	}
}
