package otelpace_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/otelpace"
)

// rig is an instrumented client whose requests never leave the process.
type rig struct {
	t      *testing.T
	hc     *http.Client
	option client.Option
	reader *sdkmetric.ManualReader
}

func newRig(t *testing.T, server http.Handler, opts ...client.Option) *rig {
	r := &rig{t: t, reader: sdkmetric.NewManualReader()}
	// With the SDK's own limit off, any bound is ours.
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader), sdkmetric.WithCardinalityLimit(0))
	r.option = otelpace.Instrument(otelpace.Config{MeterProvider: provider})
	r.connect(server, opts...)
	return r
}

func (r *rig) connect(server http.Handler, opts ...client.Option) {
	var err error
	r.hc, err = client.Wrap(&http.Client{Transport: testserver.Direct{Handler: server}}, append(opts, r.option)...)
	require.NoError(r.t, err)
}

func (r *rig) call(ctx context.Context, method, url string) (succeeded bool) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer SECRET")
	return sim.Succeeds(r.hc, req)
}

// series maps a metric's encoded attributes to its value, or a histogram's sum.
type series map[string]float64

func (s series) total() (sum float64) {
	for _, value := range s {
		sum += value
	}
	return sum
}

func encode(attrs attribute.Set) string { return attrs.Encoded(attribute.DefaultEncoder()) }

func (r *rig) collect() map[string]series {
	var collected metricdata.ResourceMetrics
	require.NoError(r.t, r.reader.Collect(context.Background(), &collected))
	metrics := map[string]series{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			metrics[m.Name] = series{}
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				addPoints(metrics[m.Name], data.DataPoints)
			case metricdata.Gauge[float64]:
				addPoints(metrics[m.Name], data.DataPoints)
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					metrics[m.Name][encode(point.Attributes)] = point.Sum
				}
			default:
				r.t.Fatalf("%s is a %T", m.Name, data)
			}
		}
	}
	return metrics
}

func addPoints[N int64 | float64](s series, points []metricdata.DataPoint[N]) {
	for _, point := range points {
		s[encode(point.Attributes)] = float64(point.Value)
	}
}

// answering gives each status in turn, and then 200s.
func answering(statuses ...int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(statuses) > 0 {
			w.WriteHeader(statuses[0])
			statuses = statuses[1:]
		}
	}
}
