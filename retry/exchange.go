package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/verdict"
)

// exchange is one call and the result of its latest attempt. Every call
// allocates one, so what few calls need is kept in a setback.
type exchange struct {
	*Transport
	*setback
	req   *http.Request
	state call.State
	body  body
	// firstWire spares most calls an allocation. A transport may keep a request, so it is not used twice.
	firstWire wire
	answer    answerBody

	number int
	// started is when the latest attempt began to queue, on the budget's clock.
	started time.Duration
	resp    *http.Response
	err     error
	outcome Outcome
	// pause is the time until the next attempt, or zero if there is none.
	pause time.Duration
	// identified is set where the write cannot be identified later.
	identified *identity

	// write says that a repeat could do harm.
	write bool
	// unanswered says that the API gave no answer to an attempt, or to the write that this one repeats.
	unanswered bool
	// borrowedKey says that the key is that write's.
	borrowedKey bool
	// noted says that the write is remembered already, or that its caller has closed its answer.
	noted atomic.Bool
}

// setback is made when a call is first considered for a retry.
type setback struct {
	schedule    *backoff.ExponentialBackOff
	failures    int
	firstFailed time.Duration
	// held is the previous response, kept in case no other attempt gets to leave.
	held        *http.Response
	heldOutcome Outcome
	heldVerdict verdict.Verdict
}

func (t *Transport) newExchange(req *http.Request) *exchange {
	e := &exchange{
		Transport: t, req: req, write: !call.IsRead(req.Method),
		state: call.State{Context: req.Context(), Key: call.HeaderValue(req.Header, t.config.KeyHeader)},
	}
	e.state.Doubter = e
	return e
}

const (
	// streamPatience is how long a body of unknown length may take to end or fail
	// before the call leaves without waiting for it.
	streamPatience = 5 * time.Millisecond
	// bodyPatience is for a body that states its length, and so is no stream. It allows for a busy machine.
	bodyPatience = 500 * time.Millisecond
	// repeatPatience is for one that may be a repeat, which only the whole of it shows.
	repeatPatience = 5 * time.Second
)

// prepare returns an error if the call is not to be attempted.
func (e *exchange) prepare() error {
	patience := streamPatience
	if e.req.GetBody == nil && e.mayRepeat() {
		patience = repeatPatience
	} else if e.req.ContentLength > 0 {
		patience = bodyPatience
	}
	refused := e.followRedirect()
	if err := cmp.Or(e.body.prepare(e.req, e.config.BodyBuffer, patience), refused); err != nil {
		return e.failure(err)
	}
	e.state.Reopen, e.state.AdmitBy = e.body.reopen, signedUntil(e.req)
	return e.meetFirst()
}

// attempt sends the request once, and decides what follows.
func (e *exchange) attempt() {
	e.number++
	e.state.Report = call.Report{}
	e.started = e.budget.now()
	hopeless := e.send()

	e.pause = 0
	if !hopeless && e.outcome != Answered || e.keyInUse() {
		e.pause = e.choosePause()
	}
	if e.outcome == Answered {
		e.budget.reward()
	}
	if e.config.OnAttempt != nil {
		report := Attempt{
			Number: e.number, Method: e.req.Method, Host: e.req.URL.Host, Scope: e.state.Scope, Outcome: e.outcome,
			Err: e.err, Duration: max(0, e.budget.now()-e.started-e.state.Waited), RetryIn: e.pause,
		}
		if e.resp != nil {
			report.Status = e.resp.StatusCode
		}
		e.config.OnAttempt(e.req.Context(), report)
	}
	if e.pause == 0 {
		return
	}
	if watch := call.WatchFrom(e.req.Context()); watch != nil && watch.Retrying != nil {
		watch.Retrying(e.state.Uncertain, e.pause)
	}
}

// send sets resp, err and outcome. It says whether another attempt would be pointless.
func (e *exchange) send() (hopeless bool) {
	e.resp, e.outcome = nil, NotSent
	var body io.ReadCloser
	if body, e.err = e.body.next(); e.err != nil {
		return true
	}
	w := &e.firstWire
	if e.number > 1 {
		w = new(wire)
	}
	w.watch(&e.state, e.req)
	outgoing := &w.request
	outgoing.Body = body
	if e.body.reopen != nil {
		outgoing.GetBody = e.body.reopen
	}
	respelt := e.write && forbidHiddenResend(outgoing)
	resp, err := e.base.RoundTrip(outgoing) //nolint:bodyclose // Returned to the caller, or closed by setAside.
	if err == nil && resp == nil {
		err = errors.New("the base transport returned neither a response nor an error")
	}
	if errors.Is(err, call.ErrHeldBack) {
		e.err = bare(err)
		return true
	}
	e.state.Attempts++
	if err != nil {
		traced := e.state.Traced || call.Traces(e.base)
		if e.err = bare(err); !w.neverLeft(err, traced) && !turnedBack(err) {
			e.outcome, e.state.Uncertain, e.unanswered = Unknown, true, true
		}
		// A request that net/http would not even dial for is malformed.
		return e.outcome == NotSent && traced && !w.asked.Load() || isPermanent(err)
	}
	// The caller sees its own headers, and can reach the call's state through the request.
	if resp.Request = outgoing; respelt {
		resp.Request = e.req.WithContext(&e.state)
	}
	e.judge(resp)
	return e.state.Verdict.Final
}

func (e *exchange) judge(resp *http.Response) {
	if resp.Body == nil {
		resp.Body = http.NoBody
	}
	if !e.state.Judged {
		e.state.Verdict = verdict.Of(e.req, resp, time.Now, verdict.Rules{})
	}
	e.resp, e.outcome, e.unanswered = resp, Answered, e.unanswered || gaveNoAnswer(resp.StatusCode)
	switch v := e.state.Verdict; v.Kind {
	case verdict.Refused:
		e.outcome = Refused
		e.state.Uncertain = e.state.Uncertain || e.write && !v.Unprocessed
	case verdict.NotProcessed:
		e.outcome = NotProcessed
	case verdict.Failed:
		e.outcome = Failed
		e.state.Uncertain = true
	case verdict.Hopeless:
		e.state.Uncertain = e.state.Uncertain || !v.Unprocessed
	}
}

// keyInUse recognises a 409 that may mean that our own earlier attempt is still running.
func (e *exchange) keyInUse() bool {
	return e.resp != nil && e.resp.StatusCode == http.StatusConflict && e.write && e.state.Uncertain && !e.state.Verdict.Final
}

func (e *exchange) result() (*http.Response, error) {
	if e.outcome == NotSent && e.setback != nil && e.held != nil && !errors.Is(e.req.Context().Err(), context.Canceled) && !errors.Is(e.err, call.ErrShutDown) {
		e.resp, e.outcome = e.held, e.heldOutcome
		e.state.Verdict = e.heldVerdict
	}
	if e.resp != nil && e.state.Verdict.Unprocessed && e.resp.StatusCode < 500 && e.state.Uncertain && (e.write || e.state.AfterWrite) {
		// Returned as it is, this refusal would say that nothing was processed.
		_ = e.resp.Body.Close()
		refusal := fmt.Errorf("a later attempt was refused with status %d", e.resp.StatusCode)
		if e.err != nil {
			refusal = fmt.Errorf("%w, and then: %w", refusal, e.err)
		}
		e.resp, e.err = nil, refusal
	}
	if e.resp != nil {
		return e.resp, nil
	}
	err := e.err
	if late, is := errors.AsType[call.Late](err); is && !late.Deadline && e.state.AdmitBy.Equal(signedUntil(e.req)) {
		err = fmt.Errorf("its AWS signature would expire in the queue, so sign it in the base transport: %w", err)
	}
	if cause := e.req.Context().Err(); cause != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", cause, err)
	}
	return nil, e.failure(err)
}

func (e *exchange) failure(cause error) *Error {
	failure := &Error{Key: e.state.Key, Attempts: e.state.Attempts, Err: cause, settled: ErrNotSent}
	if e.state.Uncertain {
		failure.settled = ErrUnknown
	}
	return failure
}
