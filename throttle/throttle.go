// Package throttle paces requests to a server's limit. It follows a ramp or a
// rate that it is given, the quotas that responses state in requests or in other
// units, and, where they state none, the rate that refusals reveal. It never
// retries.
//
// A scope is the requests that share one limit: a host, an account on it, or a
// part of either for which the server keeps a quota, such as a route or a model.
//
// Most programs use package client, which puts this layer under the others.
package throttle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
	"github.com/evenpace-go/evenpace/throttle/internal/route"
)

// Transport is an http.RoundTripper that holds each request until its limits
// admit it. It is safe for concurrent use.
type Transport struct {
	base   http.RoundTripper
	config Config
	limits limit.Config
	rules  verdict.Rules
	routes *route.Table
	gate   *admit.Gate
}

// New returns a Transport over base. A nil base means http.DefaultTransport.
func New(base http.RoundTripper, config Config) (*Transport, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("throttle: %w", err)
	}
	t := &Transport{
		base: cmp.Or(base, http.DefaultTransport), config: config, limits: config.limits(),
		rules: verdict.Rules{RefusalStatuses: slices.Clone(config.RefusalStatuses), Judge: config.Judge.rule()},
	}
	for _, dialect := range config.Dialects {
		t.rules.Dialects = append(t.rules.Dialects, dialect.reader())
	}
	t.routes = route.New(route.Config{
		Limits: t.limits, MaxOpen: config.MaxInFlight, PerIssuer: provider.DeclaresKard(&config.declaration), Shared: config.Store != nil,
	})
	gate := admit.Config{WatchRates: config.OnRateChange != nil}
	if config.Store != nil {
		gate.Share = t.share
	}
	if config.OnHold != nil {
		gate.OnHold = func(s admit.State) { config.OnHold(stateOf(s)) }
	}
	t.gate = admit.New(gate)
	return t, nil
}

// RoundTrip implements http.RoundTripper. It names the request's limits, waits
// for them, sends, and reports back.
func (t *Transport) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	a := t.newAttempt(req)
	// Deferred, so that a panic in a hook or below cannot leak the slot.
	defer func() { a.finish(resp) }()
	if err := a.wait(); err != nil {
		call.CloseBody(req)
		return nil, call.HeldBack{Cause: err}
	}
	return a.send()
}

// Shutdown fails the queued requests and all later ones, unsent. It waits until
// those in flight have their responses, and then gives back to the Store what
// this process holds there. If ctx ends first, it returns ctx's error and cancels nothing.
func (t *Transport) Shutdown(ctx context.Context) error { return t.gate.Shutdown(ctx) }

func (a *attempt) send() (*http.Response, error) {
	req, t := a.req, a.transport
	if t.config.AttemptTimeout > 0 {
		timed, cancel := context.WithTimeout(req.Context(), t.config.AttemptTimeout)
		req, a.cancel = req.WithContext(timed), cancel
	}
	a.outcome = limit.Outcome{Result: limit.Lost, Failed: true}
	resp, err := t.base.RoundTrip(req)
	switch {
	case errors.Is(err, call.ErrHeldBack):
		a.outcome.Result = limit.Unsent
		return nil, err
	case err != nil:
		a.state.Traced = call.Traces(t.base)
		if call.FailedToConnect(err) {
			// It keeps its place in the pace, or a dead host would be dialled flat out.
			a.outcome.Result = limit.Free
		}
		if abandoned(a.req.Context()) {
			a.outcome = limit.Outcome{Result: limit.Lost, Excused: true}
		}
		return nil, err
	case resp == nil:
		return nil, errors.New("the base transport returned neither a response nor an error")
	}

	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	a.watchBody(resp)
	a.state.Verdict, a.state.Judged = verdict.Of(req, resp, time.Now, t.rules), true
	a.outcome = outcomeOf(resp.StatusCode, a.state.Verdict)
	return resp, nil
}

// abandoned says that the caller has given up, which says nothing about the
// server. http.Client.Timeout can end a request just before it ends the context.
func abandoned(ctx context.Context) bool {
	deadline, timed := ctx.Deadline()
	return ctx.Err() != nil || timed && !time.Now().Before(deadline)
}

func outcomeOf(status int, v verdict.Verdict) limit.Outcome {
	outcome := limit.Outcome{
		Readings: v.Readings, RetryAfter: limit.SecondsOf(v.RetryAfter),
		Ramped: v.Ramped, BindsScope: v.BindsScope, TooManyOpen: v.TooManyOpen, Overloaded: v.Overloaded,
		Succeeded: status/100 == 2 && v.Kind == verdict.Answered, Failed: v.Kind == verdict.Failed,
		Excused: v.Kind == verdict.NotProcessed || v.Kind == verdict.Hopeless,
	}
	switch {
	case v.Kind == verdict.Refused:
		outcome.Result = limit.Refused
	case v.Free:
		outcome.Result = limit.Free
	}
	return outcome
}

// watchBody keeps the attempt's timeout and its place under MaxInFlight until
// the body is closed.
func (a *attempt) watchBody(resp *http.Response) {
	config := &a.transport.config
	// An upgraded connection is the caller's, and its body must stay writable.
	if config.AttemptTimeout == 0 && config.MaxInFlight == 0 || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	cancel, gate, places := a.cancel, a.transport.gate, a.places
	a.closeBody = sync.OnceFunc(func() { cancel(); gate.Release(places) })
	resp.Body = &watchedBody{resp.Body, a.closeBody}
}

type watchedBody struct {
	io.ReadCloser
	closed func()
}

func (b *watchedBody) Close() error {
	defer b.closed()
	return b.ReadCloser.Close()
}
