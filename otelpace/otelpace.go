// Package otelpace reports what a client is doing to OpenTelemetry, as metrics
// and as events on the span in each request's context.
//
// Attribute values are bounded: hosts after the first 100, scopes after the
// first 100, and unknown methods are all reported as _OTHER. None holds a
// credential, a query or an error's text.
package otelpace

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

const meterName = "github.com/evenpace-go/evenpace/otelpace"

// waitBounds run from one slot at a high rate to an hourly quota, in seconds.
var waitBounds = []float64{0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600}

// Config describes the telemetry. Name the fields, as more may be added.
type Config struct {
	// MeterProvider receives the metrics. Nil means the global one.
	MeterProvider metric.MeterProvider

	_ [0]func()
}

// Instrument returns the option that turns telemetry on. Call it once, and give
// the option to every client. Those clients stay in memory for as long as the
// meter provider does, so do not make one for each request.
//
// If the provider rejects an instrument, the error goes to otel.Handle.
func Instrument(config Config) client.Option {
	provider := config.MeterProvider
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(meterName, metric.WithSchemaURL(semconv.SchemaURL))
	labels := newLabeler()
	calls, callsErr := newCallRecorder(meter, labels)
	scopes, scopesErr := newScopeObserver(meter, labels)
	if err := errors.Join(callsErr, scopesErr); err != nil {
		// The metric API returns usable instruments along with its errors.
		otel.Handle(err)
	}
	return client.Combine(
		client.WithMonitor(&scopes.monitor),
		client.WithHooks(client.Hooks{OnWait: calls.waited, OnAttempt: calls.attempted, OnStoreChange: scopes.storeChanged}),
	)
}

// callRecorder records what happens on a call's path.
type callRecorder struct {
	labels             *labeler
	waits              metric.Float64Histogram
	attempts, refusals metric.Int64Counter
}

func newCallRecorder(meter metric.Meter, labels *labeler) (*callRecorder, error) {
	waits, waitsErr := meter.Float64Histogram("evenpace.wait.duration", metric.WithUnit("s"),
		metric.WithDescription("Time in the queue, of the attempts that had to wait."),
		metric.WithExplicitBucketBoundaries(waitBounds...))
	attempts, attemptsErr := meter.Int64Counter("evenpace.attempts", metric.WithUnit("{attempt}"),
		metric.WithDescription("Attempts, by how they ended."))
	refusals, refusalsErr := meter.Int64Counter("evenpace.refusals", metric.WithUnit("{attempt}"),
		metric.WithDescription("Attempts that a server's limiter turned away."))
	return &callRecorder{labels, waits, attempts, refusals}, errors.Join(waitsErr, attemptsErr, refusalsErr)
}

func (r *callRecorder) waited(ctx context.Context, wait throttle.Wait) {
	attrs := append(r.labels.scope(wait.Host, wait.Scope).attributes(), priority(wait.Priority))
	r.waits.Record(ctx, wait.Duration.Seconds(), metric.WithAttributes(attrs...))
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		span.AddEvent("evenpace.wait", trace.WithAttributes(append(attrs, durationKey.Float64(wait.Duration.Seconds()))...))
	}
}

func (r *callRecorder) attempted(ctx context.Context, attempt retry.Attempt) {
	attrs := slices.Concat(r.labels.host(attempt.Host).attributes(), result(attempt))
	r.attempts.Add(ctx, 1, metric.WithAttributes(attrs...))
	if attempt.Outcome == retry.Refused {
		r.refusals.Add(ctx, 1, metric.WithAttributes(r.labels.scope(attempt.Host, attempt.Scope).attributes()...))
	}
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	attrs = append(attrs, durationKey.Float64(attempt.Duration.Seconds()))
	if attempt.Number > 1 {
		attrs = append(attrs, semconv.HTTPRequestResendCount(attempt.Number-1))
	}
	if attempt.RetryIn > 0 {
		attrs = append(attrs, retryInKey.Float64(attempt.RetryIn.Seconds()))
	}
	span.AddEvent("evenpace.attempt", trace.WithAttributes(attrs...))
}
