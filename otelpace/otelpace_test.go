package otelpace_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/otelpace"
	"github.com/evenpace-go/evenpace/throttle"
)

const apiScope = "evenpace.scope=api.test,server.address=api.test"

func TestAttemptsAreCountedByOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(429, 429, 502))
		require.True(t, r.call(t.Context(), http.MethodGet, "http://api.test:8443/items"))

		const server = "server.address=api.test,server.port=8443"
		metrics := r.collect()
		assert.Equal(t, series{
			"error.type=429,evenpace.outcome=refused,http.request.method=GET,http.response.status_code=429," + server: 2,
			"error.type=502,evenpace.outcome=failed,http.request.method=GET,http.response.status_code=502," + server:  1,
			"evenpace.outcome=answered,http.request.method=GET,http.response.status_code=200," + server:               1,
		}, metrics["evenpace.attempts"])
		assert.Equal(t, series{"evenpace.scope=api.test:8443," + server: 2}, metrics["evenpace.refusals"])
	})
}

func TestErrorsAreReportedByKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			switch req.URL.Path {
			case "/hang":
				<-req.Context().Done()
			case "/drop":
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(999)
			}
		}), client.WithoutRetries(), client.WithAttemptTimeout(time.Second))
		canceled, cancel := context.WithCancel(t.Context())
		cancel()
		r.call(t.Context(), http.MethodPut, "http://api.test/hang")
		r.call(t.Context(), http.MethodPut, "http://api.test/drop")
		r.call(canceled, http.MethodPut, "http://api.test/")
		r.call(t.Context(), http.MethodPut, "http://api.test/odd-status")

		const rest = ",http.request.method=PUT,server.address=api.test"
		attempts := r.collect()["evenpace.attempts"]
		assert.Contains(t, attempts, "error.type=timeout,evenpace.outcome=unknown"+rest)
		assert.Contains(t, attempts, "error.type=_OTHER,evenpace.outcome=unknown"+rest)
		assert.Contains(t, attempts, "error.type=canceled,evenpace.outcome=not_sent"+rest)
		assert.Len(t, attempts, 4)
		assert.NotContains(t, fmt.Sprint(attempts), "999")
	})
}

func TestQueueRateAndWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Millisecond) })
		r := newRig(t, slow, client.WithRate(2, 1))
		ctx := throttle.WithPriority(t.Context(), throttle.Background)
		var calls sync.WaitGroup
		for range 4 {
			calls.Go(func() { assert.True(t, r.call(ctx, http.MethodGet, sim.OtherURL)) })
		}
		synctest.Wait()
		metrics := r.collect()
		assert.Equal(t, series{apiScope: 3}, metrics["evenpace.queue.depth"])
		assert.Equal(t, series{apiScope: 1}, metrics["evenpace.in_flight"])
		assert.InDelta(t, 2, metrics["evenpace.rate"][apiScope], 0.05)

		calls.Wait()
		metrics = r.collect()
		assert.Equal(t, series{apiScope: 0}, metrics["evenpace.queue.depth"])
		assert.InDelta(t, 0.5+1+1.5, metrics["evenpace.wait.duration"]["evenpace.priority=background,"+apiScope], 0.2)
	})
}

func TestBalanceFollowsTheServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{}), client.Noryo())
		for range 10 {
			require.True(t, r.call(t.Context(), http.MethodPost, sim.NoryoURL+"?token=SECRET"))
		}
		metrics := r.collect()
		assert.InDelta(t, 50, metrics["evenpace.balance"].total(), 2)
		assert.NotContains(t, fmt.Sprint(metrics), "SECRET")
	})
}

func TestNoFigureWhereThereIsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var monitor client.Monitor
		// The quota replaces the ramp, and is forgotten once it is no longer stated.
		remaining := 3
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if remaining--; remaining >= 0 {
				w.Header().Set("RateLimit", fmt.Sprintf(`"default";r=%d;t=1`, remaining))
			}
		}), client.WithMonitor(&monitor))
		for range 30 {
			require.True(t, r.call(t.Context(), http.MethodGet, sim.OtherURL))
		}
		scope := monitor.Snapshot().Scopes[0]
		require.Negative(t, scope.Balance)
		require.True(t, math.IsInf(scope.Rate, 1))

		metrics := r.collect()
		assert.Equal(t, series{apiScope: 0}, metrics["evenpace.queue.depth"])
		assert.NotContains(t, metrics, "evenpace.rate")
		assert.NotContains(t, metrics, "evenpace.balance")
	})
}

func TestClientsThatShareALabelReportTheLowestRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering())
		for _, rate := range []float64{30, 10, 20} {
			r.connect(answering(), client.WithRate(rate, 1))
			require.True(t, r.call(t.Context(), http.MethodGet, sim.OtherURL))
		}
		assert.InDelta(t, 10, r.collect()["evenpace.rate"].total(), 0.5)
	})
}

func TestLabelsStayBounded(t *testing.T) {
	const calls = 1000
	for name, request := range map[string]func(n int) (method, url string){
		"hosts":   func(n int) (string, string) { return http.MethodGet, fmt.Sprintf("http://h%d.test/", n) },
		"ports":   func(n int) (string, string) { return http.MethodGet, fmt.Sprintf("http://api.test:%d/", n+1) },
		"scopes":  func(n int) (string, string) { return http.MethodGet, fmt.Sprintf("http://api.test/v2/issuers/%d/", n) },
		"methods": func(n int) (string, string) { return fmt.Sprint("ODD", n), sim.OtherURL },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, answering(), client.Kard(), client.WithRate(1000, 1))
				for n := range 2 * calls {
					method, url := request(n / 2)
					require.True(t, r.call(t.Context(), method, url))
				}
				metrics := r.collect()
				for metric, series := range metrics {
					assert.LessOrEqual(t, len(series), 101, metric)
				}
				assert.Contains(t, fmt.Sprint(metrics), "_OTHER")
				assert.EqualValues(t, 2*calls, metrics["evenpace.attempts"].total())
			})
		})
	}
}

func TestScopesThatCannotBeExportedAreNotNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(), client.Kard())
		for _, issuer := range []string{"%ff", strings.Repeat("x", 1000)} {
			require.True(t, r.call(t.Context(), http.MethodGet, "http://api.test/v2/issuers/"+issuer))
		}
		assert.Equal(t, series{"evenpace.scope=_OTHER,server.address=api.test": 0}, r.collect()["evenpace.queue.depth"])
	})
}

// outageStore is a throttle.Store for one key, which is down until a given time.
type outageStore struct {
	mu     sync.Mutex
	backAt time.Time
	state  []byte
}

func (s *outageStore) Update(_ context.Context, _ string, _ time.Duration, change func(time.Time, []byte) ([]byte, error)) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.backAt) {
		return errors.New("the password SECRET is wrong")
	}
	s.state, err = change(time.Now(), s.state)
	return err
}

func TestStoreAvailability(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(), client.WithStore(&outageStore{backAt: time.Now().Add(5 * time.Second)}))
		for _, unavailable := range []float64{1, 1, 0} {
			require.True(t, r.call(t.Context(), http.MethodGet, sim.OtherURL))
			time.Sleep(3 * time.Second)
			assert.Equal(t, series{apiScope: unavailable}, r.collect()["evenpace.store.unavailable"])
		}
	})
}

func TestSpanEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := tracetest.NewSpanRecorder()
		ctx, span := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test").Start(t.Context(), "call")
		r := newRig(t, answering(429), client.WithRate(0.1, 1))
		require.True(t, r.call(ctx, http.MethodPost, sim.OtherURL+"?token=SECRET"))
		span.End()

		var names, attrs []string
		for _, event := range recorder.Ended()[0].Events() {
			names, attrs = append(names, event.Name), append(attrs, encode(attribute.NewSet(event.Attributes...)))
		}
		require.Equal(t, []string{"evenpace.attempt", "evenpace.wait", "evenpace.attempt"}, names)
		assert.Regexp(t, `evenpace.outcome=refused,evenpace.retry_in=[\d.]+,http.request.method=POST,http.response`, attrs[0])
		assert.Regexp(t, `^evenpace.duration=[1-9][\d.]*,evenpace.priority=normal,`+apiScope, attrs[1])
		assert.Contains(t, attrs[2], "evenpace.outcome=answered,http.request.method=POST,http.request.resend_count=1,")
		assert.NotContains(t, fmt.Sprint(attrs), "SECRET")
	})
}

func TestTheGlobalProviderIsTheDefault(t *testing.T) {
	r := &rig{t: t, reader: sdkmetric.NewManualReader()}
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)))
	r.option = otelpace.Instrument(otelpace.Config{})
	r.connect(answering())
	require.True(t, r.call(t.Context(), http.MethodGet, sim.OtherURL))
	assert.EqualValues(t, 1, r.collect()["evenpace.attempts"].total())
}
