package throttle

import (
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
	"github.com/evenpace-go/evenpace/throttle/internal/route"
)

// hookPatience is how long OnWait may keep a place under MaxInFlight. A hook
// that takes longer may be calling the client, and so waiting for that place.
const hookPatience = 100 * time.Millisecond

// attempt is one request on its way through a Transport.
type attempt struct {
	admit.Attempt
	passage
}

// passage is the part of an attempt that the gate does not see.
type passage struct {
	transport *Transport
	root      admit.Name
	route     route.ID

	// mu keeps a rerouting, which asks for claims from another goroutine, away
	// from a request that has ended.
	mu    sync.Mutex
	req   *http.Request
	state *call.State

	admitted bool
	// places are those under MaxInFlight.
	places  admit.Places
	outcome limit.Outcome
	cancel  func()
	// closeBody, if set, cancels and frees the places when the body is closed.
	closeBody func()
}

var attempts = sync.Pool{New: func() any { return new(attempt) }}

func (t *Transport) newAttempt(req *http.Request) *attempt {
	state := call.StateFrom(req.Context())
	if state == nil || state.Paced {
		state = &call.State{}
	}
	state.Paced, state.Open = true, t.gate.Open()
	userName := ""
	if t.config.Scope != nil {
		userName = t.config.Scope(req)
	}
	a := attempts.Get().(*attempt)
	a.transport, a.root, a.req, a.state = t, route.Root(req, userName), req, state
	a.outcome.Result, a.cancel = limit.Unsent, func() {}
	a.Request, a.Host, a.History, a.AdmitBy, a.Patient = a, req.URL.Host, &state.History, state.AdmitBy, state.Patient
	a.route = route.Of(req)
	a.Priority, a.Kind = priorityOf(req.Context()).class(), a.route.Kind(req)
	return a
}

// Claims implements admit.Request.
func (a *attempt) Claims(into []admit.Claim) []admit.Claim {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.req == nil {
		return nil
	}
	routes := a.transport.routes
	if !routes.Metered(a.root) {
		return routes.Claims(into, a.root, a.req, provider.Size{})
	}
	size := a.state.Size(a.req)
	claims := routes.Claims(into, a.root, a.req, size)
	for i, cost := 0, costOf(a.req.Context(), size); i < len(claims); i++ {
		claims[i].Cost = cost
	}
	return claims
}

// wait returns nil when the request may be sent.
func (a *attempt) wait() error {
	ctx := a.req.Context()
	if err := ctx.Err(); err != nil {
		return err
	}
	a.announce()
	err := a.admit()
	if a.Queued && a.transport.config.OnWait != nil && !a.reportWait() {
		err = a.admit()
	}
	if err == nil {
		err = ctx.Err()
	}
	if watch := call.WatchFrom(ctx); err == nil && watch != nil && watch.BeforeSend != nil {
		err = watch.BeforeSend()
	}
	return err
}

// announce keeps its large frame off the stack while the call waits. Past 8 KB, a waiting call's stack doubles.
func (a *attempt) announce() { a.apply(a.transport.routes.Arrive(a.root, a.route)) }

func (a *attempt) admit() (err error) {
	a.places, err = a.transport.gate.Admit(a.req.Context(), &a.Attempt)
	a.admitted, a.state.Scope, a.state.Waited = err == nil, a.Scope, a.Waited
	if a.Patient {
		a.state.AdmitBy = a.state.AdmitBy.Add(a.Excused)
		a.AdmitBy = a.state.AdmitBy
	}
	return err
}

// reportWait runs OnWait. It returns false if the attempt lost its slot meanwhile.
func (a *attempt) reportWait() (kept bool) {
	t, ctx := a.transport, a.req.Context()
	wait := Wait{Scope: a.Scope, Host: a.Host, Priority: priorityOf(ctx), Duration: a.Waited}
	if len(a.places) > 0 {
		withdrawn := make(chan struct{})
		timer := time.AfterFunc(hookPatience, func() {
			defer close(withdrawn)
			t.gate.Report(&a.Attempt, limit.Outcome{Result: limit.Unsent})
			t.gate.Release(a.places)
		})
		defer func() {
			if kept = timer.Stop(); !kept {
				<-withdrawn
				a.admitted, a.places = false, nil
			}
		}()
	}
	t.config.OnWait(ctx, wait)
	return true
}

func (a *attempt) apply(change route.Change) {
	if gate := a.transport.gate; change.Reroute {
		gate.Reroute(a.root, change.From, change.To)
	}
}

// finish reports the attempt's outcome, and gives up whatever it holds that
// the response's body does not.
func (a *attempt) finish(resp *http.Response) {
	t := a.transport
	var receipt admit.Receipt
	if a.admitted {
		if a.state.Judged {
			a.apply(t.routes.Learn(a.root, a.req, a.outcome, a.state.Verdict.Division))
		}
		receipt = t.gate.Report(&a.Attempt, a.outcome)
		a.state.AnswerTime = receipt.AnswerTime
	}
	closeBody := a.closeBody
	switch {
	case closeBody == nil:
		a.cancel()
		t.gate.Release(a.places)
	case resp == nil:
		closeBody()
	}

	a.mu.Lock()
	a.req = nil
	a.mu.Unlock()
	if receipt.Reusable {
		a.Reset()
		a.passage = passage{}
		attempts.Put(a)
	}
	if len(receipt.Changes) > 0 {
		t.reportRates(receipt.Changes, resp)
	}
}

func (t *Transport) reportRates(changes []admit.RateChange, resp *http.Response) {
	panicking := true
	defer func() {
		// The caller will never see the body that holds the place.
		if panicking && resp != nil {
			_ = resp.Body.Close()
		}
	}()
	for _, c := range changes {
		t.config.OnRateChange(RateChange{Scope: c.Scope, Host: c.Host, From: c.From, To: c.To})
	}
	panicking = false
}
