package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/otelpace"
)

// admin serves health, a snapshot and metrics, on an address of their own so
// that no path of the API is taken.
type admin struct {
	registry *prometheus.Registry
	provider *sdk.MeterProvider
	monitor  client.Monitor
}

// newAdmin returns an admin, and the option that lets it watch a client.
func newAdmin() (*admin, client.Option, error) {
	a := &admin{registry: prometheus.NewRegistry()}
	reader, err := exporter.New(exporter.WithRegisterer(a.registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	a.provider = sdk.NewMeterProvider(sdk.WithReader(reader))
	return a, client.Combine(otelpace.Instrument(otelpace.Config{MeterProvider: a.provider}), client.WithMonitor(&a.monitor)), nil
}

// start serves until stop is called. Health fails once ctx ends, while the proxy drains.
func (a *admin) start(ctx context.Context, listener net.Listener, guard Guard, p *Proxy) (stop func()) {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(a.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /snapshot", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(snapshotOf(p, a.monitor.Snapshot()))
	})
	server := p.newServer(guard.wrap(routes))
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.config.Log.Printf("The --admin address is no longer served: %v", err)
		}
	}()
	return func() { _ = server.Close() }
}

// observe adds what only the proxy knows to the client's instruments.
func (a *admin) observe(p *Proxy) error {
	meter := a.provider.Meter("github.com/evenpace-go/evenpace/cmd/evenpace")
	reads := func(figure func() int64) metric.Int64ObservableOption {
		return metric.WithInt64Callback(func(_ context.Context, observer metric.Int64Observer) error {
			observer.Observe(figure())
			return nil
		})
	}
	_, callsErr := meter.Int64ObservableGauge("evenpace.proxy.calls", metric.WithDescription("Calls in progress."),
		reads(func() int64 { return p.queue.used().Calls }))
	_, memoryErr := meter.Int64ObservableGauge("evenpace.proxy.memory", metric.WithDescription("Headers and bodies held in memory."),
		metric.WithUnit("By"), reads(func() int64 { return p.queue.used().Memory }))
	_, diskErr := meter.Int64ObservableGauge("evenpace.proxy.disk", metric.WithDescription("Bodies held on disk."),
		metric.WithUnit("By"), reads(func() int64 { return p.queue.used().Disk }))
	_, deniedErr := meter.Int64ObservableCounter("evenpace.proxy.turned_away", metric.WithDescription("Calls that the proxy did not queue."),
		reads(p.turnedAway.Load))
	return errors.Join(callsErr, memoryErr, diskErr, deniedErr)
}
