package wiring

import (
	"cmp"
	"context"
	"io"
	"log"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	// jobAttemptTimeout is the default where no caller's patience bounds an attempt.
	jobAttemptTimeout = time.Minute
	// leaveTimeout bounds the last visit to a store, whose leases would lapse by themselves.
	leaveTimeout = 2 * time.Second
)

// Use is what one command adds to the shared flags.
type Use struct {
	// Options are applied after those of the flags.
	Options []client.Option
	// Connections is how many idle connections to keep.
	Connections int
	// Header holds the headers that the command puts on every request.
	Header http.Header
	// SecretQuery is added to each request as it leaves.
	SecretQuery string
	// Secrets are masked in errors.
	Secrets []string
	// Relay, if set, says that responses go to another program, unread and
	// unmasked. It wraps the network's transport, and bounds each attempt itself.
	Relay func(http.RoundTripper) http.RoundTripper
	// Store, if set, is the job's database. It shares the limit unless a flag names another store.
	Store throttle.Store
	// Notices is told when the store is lost and when it is back.
	Notices io.Writer
}

// API is the client that the flags describe.
type API struct {
	Client  *http.Client
	Paced   call.Paced
	Monitor client.Monitor

	base  *http.Transport
	redis *redis.Client
}

// Connect builds the client. It sends nothing.
func Connect(f *Flags, use Use) (*API, error) {
	// net/http's own logger quotes what a server sends out of turn, and that may
	// echo a credential. Whatever harms a call is also that call's error.
	log.SetOutput(io.Discard)
	a := &API{base: http.DefaultTransport.(*http.Transport).Clone()}
	a.base.MaxIdleConns, a.base.MaxIdleConnsPerHost = use.Connections, use.Connections
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	var base http.RoundTripper = a.base
	if use.Relay != nil {
		base, a.base.DisableCompression = use.Relay(base), true
	} else {
		options = append(options, client.WithAttemptTimeout(cmp.Or(f.AttemptTimeout, jobAttemptTimeout)))
	}
	if base, err = f.withCredentials(base, use); err != nil {
		return nil, err
	}
	sharing, err := a.share(f, use)
	if err != nil {
		return nil, err
	}
	options = append(append(options, use.Options...), sharing, client.WithMonitor(&a.Monitor))
	if a.Client, err = client.Wrap(&http.Client{Transport: base}, options...); err != nil {
		a.Close()
		return nil, err
	}
	a.Paced = a.Client.Transport.(call.Paced)
	return a, nil
}

// Close gives back what the client holds in a store, and releases the connections.
func (a *API) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	_ = client.Shutdown(ctx, a.Client)
	a.base.CloseIdleConnections()
	if a.redis != nil {
		_ = a.redis.Close()
	}
}
