// Command otel makes two calls through otelhttp and otelpace, of which the
// second is refused at first, and prints their span events and the metrics.
package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/examples/internal/demo"
	"github.com/evenpace-go/evenpace/otelpace"
)

func main() {
	demo.Main(func(ctx context.Context) error { return run(ctx, os.Stdout) })
}

func run(ctx context.Context, out io.Writer) error {
	api := demo.Limited(2, 1)
	defer api.Close()

	// A real program has exporters in place of these two.
	metrics, spans := sdkmetric.NewManualReader(), tracetest.NewSpanRecorder()
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	paced, err := client.NewTransport(nil, otelpace.Instrument(otelpace.Config{MeterProvider: meters}))
	if err != nil {
		return err
	}
	// On the outside, otelhttp makes one span a call, and otelpace adds its events to it.
	hc := &http.Client{Transport: otelhttp.NewTransport(paced, otelhttp.WithTracerProvider(tracers), otelhttp.WithMeterProvider(meters))}

	// The server has room for one of these at first.
	if err := demo.Each(2, 1, func(row int) error { return demo.Post(ctx, hc, api.URL, row) }); err != nil {
		return err
	}
	for _, span := range spans.Ended() {
		printSpan(out, span)
	}
	return printMetrics(ctx, out, metrics)
}

func printSpan(out io.Writer, span sdktrace.ReadOnlySpan) {
	fmt.Fprintln(out, "span", span.Name())
	for _, event := range span.Events() {
		fmt.Fprint(out, "  event ", event.Name)
		for _, attr := range event.Attributes {
			fmt.Fprintf(out, " %s=%s", attr.Key, attr.Value.String())
		}
		fmt.Fprintln(out)
	}
}

func printMetrics(ctx context.Context, out io.Writer, reader sdkmetric.Reader) error {
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(ctx, &collected); err != nil {
		return err
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			fmt.Fprintf(out, "metric %s: %s\n", m.Name, m.Description)
		}
	}
	return nil
}
