package proxy

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/client"
)

const (
	// lastAnswers is how long the calls in flight get once the time to drain is over.
	lastAnswers = 5 * time.Second
	// lastWords is how long it may take to tell their callers that they are unknown.
	lastWords = time.Second

	maxHeaderBytes = 256 << 10
)

func (p *Proxy) newServer(handler http.Handler) *http.Server {
	// No timeout on bodies, which may be streams. Nor on idle connections: a
	// caller whose write met a closing connection could not tell if it was sent.
	return &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, MaxHeaderBytes: maxHeaderBytes, ErrorLog: p.config.Log}
}

// Serve answers callers until ctx ends, and then drains: it takes no new call,
// and goes on sending the queued ones for up to drain. Those that are left are
// answered as not sent, and those in flight get a little longer.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener, drain time.Duration) error {
	server := p.newServer(http.HandlerFunc(p.serve))
	defer server.Close()
	// Shutdown does not wait for an upgraded connection, and Close does not close one.
	defer p.queue.close(true)
	failed := make(chan error, 1)
	go func() { failed <- serveCallers(server, listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	within := func(limit time.Duration, stop func(context.Context) error) bool {
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		return stop(patience) == nil
	}
	if within(drain, server.Shutdown) {
		return nil
	}
	p.queue.close(false)
	if within(lastAnswers, func(patience context.Context) error {
		// It can fail only as the server's does, or to reach a store, whose leases lapse by themselves.
		_ = client.Shutdown(patience, p.config.Client)
		return server.Shutdown(patience)
	}) {
		return nil
	}
	p.queue.close(true)
	within(lastWords, server.Shutdown)
	return nil
}
