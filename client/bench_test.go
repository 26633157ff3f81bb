package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
)

// BenchmarkCall makes calls over loopback, with a limit that never binds. It is
// for profiles and allocations: bench/cost.go measures the throughput.
func BenchmarkCall(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"id":1}`)
	}))
	defer server.Close()
	bare := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	paced, err := client.Wrap(bare, client.WithRate(1e9, 1e9))
	require.NoError(b, err)
	for _, method := range []string{get, post} {
		for name, hc := range map[string]*http.Client{"bare": bare, "paced": paced} {
			b.Run(method+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				b.SetParallelism(32)
				b.RunParallel(func(calls *testing.PB) {
					for calls.Next() {
						req := request(b.Context(), method, server.URL+"/items")
						req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer account"}}
						if hc == bare && method == post {
							req.Header["Idempotency-Key"] = []string{uuid.NewString()}
						}
						if got := do(hc, req); got.status != http.StatusOK {
							b.Error(got)
						}
					}
				})
			})
		}
	}
}

func TestACallThatIsAnsweredAtOnceAllocatesLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector changes the count")
	}
	base := &http.Transport{}
	base.RegisterProtocol("http", step(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	}))
	paced, err := client.NewTransport(base, client.WithRate(1e9, 1e9))
	require.NoError(t, err)
	for method, most := range map[string]float64{get: 4, post: 9} {
		req := request(t.Context(), method, itemsURL)
		through := func(transport http.RoundTripper) float64 {
			return testing.AllocsPerRun(100, func() { _, _ = transport.RoundTrip(req) }) //nolint:bodyclose // There is none.
		}
		require.LessOrEqual(t, through(paced)-through(base), most, method)
	}
}
