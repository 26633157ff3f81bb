// Package throttle paces requests to a server's limit. It follows a ramp or a
// rate that it is given, the quotas that responses state, and, where they state
// none, the rate that refusals reveal. It never retries.
//
// Most programs use package client, which puts this layer under the others.
package throttle

import (
	"cmp"
	"container/list"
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
	"github.com/evenpace-go/evenpace/internal/verdict"
)

// Transport is an http.RoundTripper that holds each request until its scope's
// limit admits it. It is safe for concurrent use and needs no closing.
type Transport struct {
	base    http.RoundTripper
	config  Config
	limits  limit.Config
	rules   verdict.Rules
	started time.Time

	mu       sync.Mutex
	families map[origin]*family
	scopes   map[scopeKey]*scope
	recent   list.List // of *scope, the latest used first
	calls    uint64
}

// New returns a Transport over base. A nil base means http.DefaultTransport.
func New(base http.RoundTripper, config Config) (*Transport, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("throttle: %w", err)
	}
	t := &Transport{
		base: cmp.Or(base, http.DefaultTransport), config: config, limits: config.limits(), started: time.Now(),
		rules:    verdict.Rules{RefusalStatuses: slices.Clone(config.RefusalStatuses), Judge: config.Judge.rule()},
		families: map[origin]*family{}, scopes: map[scopeKey]*scope{},
	}
	for _, dialect := range config.Dialects {
		t.rules.Dialects = append(t.rules.Dialects, dialect.reader())
	}
	return t, nil
}

func (t *Transport) now() limit.Instant { return limit.Instant(time.Since(t.started).Seconds()) }

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	state := call.StateFrom(req.Context())
	if state == nil || state.Paced {
		state = &call.State{}
	}
	state.Paced = true
	a := &attempt{req: req}
	err := req.Context().Err()
	if err == nil {
		err = t.admit(a, state)
		state.Scope, state.Waited = a.scope.name, a.waited
	}
	if err != nil {
		call.CloseBody(req)
		return nil, call.HeldBack{Cause: err}
	}
	return t.send(a, state)
}

func (t *Transport) send(a *attempt, state *call.State) (resp *http.Response, err error) {
	req, ctx, scope := a.req, a.req.Context(), a.scope
	outcome := limit.Outcome{Result: limit.Unsent}
	cancel := func() {}
	// Deferred, so that a panic below cannot leak the slot.
	defer func() {
		t.settle(a, outcome)
		if resp == nil {
			cancel()
			t.release(scope)
		}
	}()

	if err := clearToSend(ctx); err != nil {
		call.CloseBody(req)
		return nil, call.HeldBack{Cause: err}
	}
	if t.config.AttemptTimeout > 0 {
		timed, stop := context.WithTimeout(ctx, t.config.AttemptTimeout)
		req, cancel = req.WithContext(timed), stop
	}
	outcome = limit.Outcome{Result: limit.Lost, Failed: true}
	resp, err = t.base.RoundTrip(req)
	switch {
	case errors.Is(err, call.ErrHeldBack):
		outcome.Result = limit.Unsent
		return nil, err
	case err != nil:
		state.Traced = call.Traces(t.base)
		if call.FailedToConnect(err) {
			// It keeps its place in the pace, or a dead host would be dialled flat out.
			outcome.Result = limit.Free
		}
		return nil, err
	case resp == nil:
		return nil, errors.New("the base transport returned neither a response nor an error")
	}

	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if t.config.AttemptTimeout > 0 || t.config.MaxInFlight > 0 {
		resp.Body = t.afterBody(resp, scope, cancel)
	}
	state.Verdict, state.Judged = verdict.Of(req, resp, time.Now, t.rules), true
	outcome = outcomeOf(resp.StatusCode, state.Verdict)
	return resp, nil
}

func clearToSend(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if watch := call.WatchFrom(ctx); watch != nil && watch.BeforeSend != nil {
		return watch.BeforeSend()
	}
	return nil
}

func outcomeOf(status int, v verdict.Verdict) limit.Outcome {
	outcome := limit.Outcome{
		Readings: v.Readings, RetryAfter: limit.SecondsOf(v.RetryAfter), Ramped: v.Ramped,
		Succeeded: status/100 == 2 && v.Kind == verdict.Answered, Failed: v.Kind == verdict.Failed,
	}
	switch {
	case v.Kind == verdict.Refused:
		outcome.Result = limit.Refused
	case v.Free:
		outcome.Result = limit.Free
	}
	return outcome
}

// afterBody returns the response's body, which ends the attempt once it is finished.
func (t *Transport) afterBody(resp *http.Response, s *scope, cancel func()) io.ReadCloser {
	done := func() { cancel(); t.release(s) }
	// An upgraded connection is the caller's, and its body must stay writable.
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		done()
		return resp.Body
	}
	return &watchedBody{resp.Body, sync.OnceFunc(done)}
}

type watchedBody struct {
	io.ReadCloser
	done func()
}

func (b *watchedBody) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
