package throttle_test

import (
	"net/http"
	"net/url"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle"
)

// gate answers at once, unless it is locked.
type gate struct{ sync.RWMutex }

func (g *gate) RoundTrip(*http.Request) (*http.Response, error) {
	g.RLock()
	defer g.RUnlock()
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func visit(pacer *throttle.Transport, host string) {
	resp, err := pacer.RoundTrip(&http.Request{URL: &url.URL{Host: host}})
	if err != nil {
		panic(err)
	}
	_ = resp.Body.Close()
}

// costAtDepth is the time a call takes to get through a queue that its callers keep that deep.
func costAtDepth(b *testing.B, depth int) float64 {
	const calls = 300_000
	base := &gate{}
	pacer, err := throttle.New(base, throttle.Config{MaxInFlight: 1})
	require.NoError(b, err)
	base.Lock()
	var callers sync.WaitGroup
	for range depth {
		callers.Go(func() {
			for range calls / depth {
				visit(pacer, "api.test")
			}
		})
	}
	for len(pacer.States()) == 0 || pacer.States()[0].Queued < depth-1 {
		time.Sleep(time.Millisecond)
	}
	started := time.Now()
	base.Unlock()
	callers.Wait()
	return float64(time.Since(started).Nanoseconds()) / calls
}

func BenchmarkQueueDepth(b *testing.B) {
	for b.Loop() {
		shallow, deep := costAtDepth(b, 1000), costAtDepth(b, 100_000)
		b.ReportMetric(shallow, "ns/call-at-1000")
		b.ReportMetric(deep, "ns/call-at-100000")
		b.ReportMetric(deep/shallow, "ratio")
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

func BenchmarkMillionScopes(b *testing.B) {
	for b.Loop() {
		empty := liveHeap()
		pacer, err := throttle.New(&gate{}, throttle.Config{Ramp: throttle.KardRamp()})
		require.NoError(b, err)
		var early float64
		for n := range 1_000_000 {
			if visit(pacer, strconv.Itoa(n)+".test"); n == 100_000 {
				early = liveHeap() - empty
			}
		}
		late := liveHeap() - empty
		runtime.KeepAlive(pacer)
		b.ReportMetric(late, "MB-at-1000000")
		b.ReportMetric(late/early, "ratio-to-100000")
	}
}

// BenchmarkCall is the pacer's own work for a call that has no wait.
func BenchmarkCall(b *testing.B) {
	ramp := throttle.KardRamp()
	ramp.Provisional = true
	pacer, err := throttle.New(&gate{}, throttle.Config{Ramp: ramp, StartRate: 1e12})
	require.NoError(b, err)
	req := &http.Request{Method: http.MethodPost, URL: &url.URL{Host: "api.test", Path: "/v1/accounts/17/payments"}}
	b.ReportAllocs()
	for b.Loop() {
		resp, _ := pacer.RoundTrip(req)
		_ = resp.Body.Close()
	}
}
