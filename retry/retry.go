// Package retry sends a request again when that is safe and may help.
//
// A refusal, such as a 429, was not processed. It is retried after Retry-After
// plus a jittered backoff, for as long as the context and the wait limit allow.
//
// A failure (408, 5xx or a network error) gets a few attempts, under a budget
// that all calls share. Any method but GET, HEAD, OPTIONS and TRACE is a write.
// A write is resent after a failure only if it provably never left, if it is
// declared repeatable, or if it has an idempotency key and the API is declared
// to honour keys.
//
// A POST or PATCH that the API did not answer is remembered for two minutes. If
// a retry loop above sends it again, the same rule decides whether it leaves.
//
// Most programs use package client, which combines this layer with the others.
package retry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/internal/below"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/repeat"
)

// Config describes a Transport. Name the fields, as more may be added.
type Config struct {
	// MaxAttempts bounds the attempts that end in a failure. Refusals do not
	// count. Zero means 4, or 10 while an overloaded server answers other calls.
	MaxAttempts int
	// WaitLimit bounds the time from a call's first refusal or failure to its
	// last attempt, apart from time in a pacer's queue that is moving. Zero means 15 minutes.
	WaitLimit time.Duration
	// BodyBuffer is the most bytes kept of a body that cannot rewind. A longer
	// one is sent once. Zero means 1 MiB.
	BodyBuffer int64
	// KeysHonored declares that the API applies a key's write at most once.
	KeysHonored bool
	// KeysIgnored declares that it does not, as with Kard. Every POST or PATCH
	// whose result is unknown is then remembered, and a key lets no repeat through.
	KeysIgnored bool
	// Tenant names a request's caller, where its headers do not. One tenant's
	// write is never taken for a repeat of another's.
	Tenant func(*http.Request) string
	// RepeatableWrites declares that sending a write twice does no harm.
	RepeatableWrites bool
	// KeyHeader carries the idempotency key. Empty means Idempotency-Key.
	KeyHeader string
	// Disabled sends every call once. Errors still say whether it was sent.
	Disabled bool
	// OnAttempt runs after each attempt, and must be safe for concurrent use.
	OnAttempt func(context.Context, Attempt)

	_ [0]func()
}

// Outcome is how an attempt ended. More values may be added.
type Outcome string

// The outcomes.
const (
	Answered     Outcome = "answered"      // a response that is none of the next three
	Refused      Outcome = "refused"       // turned away by a limiter
	NotProcessed Outcome = "not_processed" // turned away for a reason other than the rate
	Failed       Outcome = "failed"        // 408 or 5xx
	NotSent      Outcome = "not_sent"      // provably never left
	Unknown      Outcome = "unknown"       // sent, and no response came
)

// Attempt reports one attempt. It holds no query, header or body.
type Attempt struct {
	// Number counts from 1.
	Number       int
	Method, Host string
	// Scope is the limit that the attempt counted against, if it was paced.
	Scope   string
	Outcome Outcome
	// Status is zero if there was no response, and Err then says why.
	Status int
	Err    error
	// Duration leaves out the time spent queueing.
	Duration time.Duration
	// RetryIn is the pause before the next attempt, or zero if this is the last.
	RetryIn time.Duration

	_ [0]func()
}

// Transport is an http.RoundTripper that retries. It returns a response or an
// *Error, never both. When retries run out, the last response is returned intact.
type Transport struct {
	base    http.RoundTripper
	config  Config
	budget  budget
	unknown repeat.Memory[unknownWrite]
	// overloadAttempts stands for MaxAttempts while a server sheds load.
	overloadAttempts int
}

// New returns a Transport over base. A nil base means http.DefaultTransport.
func New(base http.RoundTripper, config Config) (*Transport, error) {
	switch {
	case config.MaxAttempts < 0:
		return nil, errors.New("retry: MaxAttempts must not be negative")
	case config.WaitLimit < 0:
		return nil, errors.New("retry: WaitLimit must not be negative")
	case config.BodyBuffer < 0:
		return nil, errors.New("retry: BodyBuffer must not be negative")
	}
	t := &Transport{base: below.Adapt(cmp.Or(base, http.DefaultTransport)), overloadAttempts: cmp.Or(config.MaxAttempts, overloadAttempts)}
	config.MaxAttempts = cmp.Or(config.MaxAttempts, defaultAttempts)
	config.WaitLimit = cmp.Or(config.WaitLimit, call.DefaultWaitLimit)
	config.BodyBuffer = cmp.Or(config.BodyBuffer, 1<<20)
	config.KeyHeader = cmp.Or(config.KeyHeader, "Idempotency-Key")
	t.config, t.budget.epoch = config, time.Now()
	return t, nil
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	e := t.newExchange(req)
	defer e.body.finish()
	if err := e.prepare(); err != nil {
		return nil, err
	}
	// A hook that panics must not leave a body open, and with it a place under a cap on open requests.
	returning := false
	defer func() {
		if !returning && e.resp != nil {
			_ = e.resp.Body.Close()
		}
	}()
	// Most calls end here, and skip the cost of setting up the loop.
	if e.attempt(); e.pause > 0 {
		e.loop()
	}
	resp, err := e.result()
	e.noteResult(resp, err)
	returning = true
	return resp, err
}

type disabledKey struct{}

// Disable turns off retries for the calls made with the returned context, as
// when an SDK above this client retries them itself.
func Disable(ctx context.Context) context.Context {
	return context.WithValue(ctx, disabledKey{}, true)
}

// Repeatable declares that the writes made with the returned context do no
// harm if sent twice, as with a GraphQL query, so they are retried as reads are.
func Repeatable(ctx context.Context) context.Context { return call.WithRepeatable(ctx) }
