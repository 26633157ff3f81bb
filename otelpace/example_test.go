package otelpace_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/otelpace"
)

func ExampleInstrument() {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer api.Close()

	reader := sdkmetric.NewManualReader()
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
	hc, err := client.New(otelpace.Instrument(otelpace.Config{MeterProvider: provider}))
	if err != nil {
		log.Fatal(err)
	}
	resp, err := hc.Get(api.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()

	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		log.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		fmt.Println(m.Name)
	}
	// Unordered output:
	// evenpace.attempts
	// evenpace.rate
	// evenpace.queue.depth
	// evenpace.in_flight
	// evenpace.store.unavailable
}
