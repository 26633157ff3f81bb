// Package client builds an *http.Client that goes as fast as an API's rate
// limit allows, is seldom refused, and never resends a write that may have been
// applied, unless an option says that a repeat is harmless.
//
// With no options it follows Kard's ramp until the server shows a limit of its
// own, by stating a quota or by refusing. It recognises well-known APIs from
// their responses, and keeps a limit for each token, route or model as they do.
// It gives each POST and PATCH an idempotency key, and retries refusals after
// Retry-After.
//
// A failed call's error matches retry.ErrNotSent or retry.ErrUnknown.
//
// A context's deadline bounds a whole call, and WithAttemptTimeout each attempt.
package client

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/below"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

// New returns a client. Share it between goroutines, since two clients pace apart.
func New(opts ...Option) (*http.Client, error) { return Wrap(&http.Client{}, opts...) }

// Wrap returns a copy of existing that paces and retries over its transport.
// Its Timeout becomes the bound on each attempt, unless WithAttemptTimeout sets one.
// If it has no CheckRedirect, a write that draws a 301 or 302 ends in retry.ErrUnknown.
func Wrap(existing *http.Client, opts ...Option) (*http.Client, error) {
	wrapped := *cmp.Or(existing, &http.Client{})
	if wrapped.Timeout > 0 {
		opts, wrapped.Timeout = []Option{WithAttemptTimeout(wrapped.Timeout), Combine(opts...)}, 0
	}
	paced, err := NewTransport(wrapped.Transport, opts...)
	if err != nil {
		return nil, err
	}
	wrapped.Transport, paced.(*transport).vetsRedirects = paced, true
	if wrapped.CheckRedirect == nil {
		wrapped.CheckRedirect = checkRedirect
	}
	return &wrapped, nil
}

// NewTransport returns the client's http.RoundTripper. A nil base means one
// like http.DefaultTransport, with a pool sized for high rates.
func NewTransport(base http.RoundTripper, opts ...Option) (http.RoundTripper, error) {
	s, err := settingsOf(opts)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	s.connectHooks()
	if base == nil {
		base = newBase()
	}
	pacer, err := throttle.New(below.Adapt(base), s.throttle)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	retrier, err := retry.New(pacer, s.retry)
	if err != nil {
		return nil, fmt.Errorf("client: %w", err)
	}
	for _, monitor := range s.monitors {
		monitor.watch(pacer)
	}
	return &transport{
		Transport: idempotency.Transport{Base: retrier, KeyHeader: s.retry.KeyHeader},
		base:      base, pacer: pacer, keysHonored: s.retry.KeysHonored, repeatable: s.retry.RepeatableWrites, judge: s.throttle.Judge,
		waitLimit: cmp.Or(s.retry.WaitLimit, call.DefaultWaitLimit),
	}, nil
}

// idleConnections covers 5,000 requests a second at 200 ms.
const idleConnections = 1024

func newBase() *http.Transport {
	// Not a clone of http.DefaultTransport, which a program may have replaced.
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		ForceAttemptHTTP2:     true,
		MaxIdleConns:          idleConnections,
		MaxIdleConnsPerHost:   idleConnections,
		IdleConnTimeout:       90 * time.Second,
		TLSHandshakeTimeout:   10 * time.Second,
		ExpectContinueTimeout: time.Second,
	}
}

// transport is the three layers, and what package batch asks of them.
type transport struct {
	idempotency.Transport
	base        http.RoundTripper
	pacer       *throttle.Transport
	keysHonored bool
	repeatable  bool
	judge       throttle.Judge
	waitLimit   time.Duration
	// vetsRedirects says that Wrap made the http.Client, which so has a policy: ours or the user's.
	vetsRedirects bool
}

var _ call.Paced = (*transport)(nil)

func (t *transport) CloseIdleConnections() { (&http.Client{Transport: t.base}).CloseIdleConnections() }

func (t *transport) KeysHonored() bool { return t.keysHonored }

func (t *transport) RepeatableWrites() bool { return t.repeatable }

func (t *transport) Judge() throttle.Judge { return t.judge }

func (t *transport) WaitLimit() time.Duration { return t.waitLimit }

func (t *transport) KeyHeader() string { return t.Transport.KeyHeader }
