package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// mostHops is net/http's own bound on redirects.
const mostHops = 10

var errKeyExpired = errors.New("the idempotency key is too old for a safe resend")

// flight takes one request through the client. It turns what happens to the
// request into events for its members, and stores their states at every step.
type flight struct {
	*load
	run     *run
	request *http.Request
	// firstHop is the request as it was sent, with its credentials, if it drew a redirect that was followed.
	firstHop *http.Request
	// held is the memory that the window counts for it.
	held int

	granted    bool // a slot was granted at least once
	sent       bool
	unrecorded bool // the journal could not be written
	holdsLarge bool
	// bounced says that the journal held an attempt back for now, and overtaken that it did not take the answer.
	bounced, overtaken bool
	// found is how the flight ended, and failure says it in words.
	found   findings
	failure string
	// reopens is when the server said to come back, if that was too long to wait.
	reopens time.Time

	mu       sync.Mutex
	inFlight bool
	retryAt  time.Time
	cancel   context.CancelFunc
}

func (r *run) newFlight(l *load) (*flight, error) {
	first := l.members[0]
	body := first.Body
	if !l.packed {
		l.key = r.keyFor(first)
	} else if body = r.config.Pack.build(l.members); l.key == "" {
		l.key = r.packKey(l.members)
	}
	request, err := http.NewRequest(first.Method, first.URL, bytes.NewReader(body))
	if err != nil {
		return nil, first.locateError(secret.WithoutURL(err))
	}
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.config.Header)
	maps.Copy(request.Header, first.Header)
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host // net/http ignores the header
	}
	if l.key != "" {
		request.Header.Set(r.paced.KeyHeader(), l.key)
	}
	return &flight{load: l, run: r, request: request, held: l.weight()}, nil
}

func (f *flight) fly() {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.run.ctx))
	defer cancel()
	f.cancel = cancel
	defer context.AfterFunc(f.run.ctx, f.cancelIfIdle)()
	if wait := time.Until(f.notBefore); wait > 0 {
		f.setInFlight(false, f.notBefore)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			f.bounced = true
			f.leaveQueue()
			return
		}
	}

	if scope := f.members[0].Scope; scope != "" {
		ctx = context.WithValue(ctx, scopeKey{}, scope)
	}
	ctx = call.WithWatch(ctx, &call.Watch{BeforeSend: f.beforeSend, Retrying: f.retrying, Journaled: true})
	hc := f.run.client
	hc.CheckRedirect = f.followRead
	resp, err := hc.Do(f.request.WithContext(ctx)) //nolint:bodyclose // receive closes it.
	f.leaveQueue()
	if err == nil {
		f.answered(f.receive(resp), cmp.Or(f.firstHop, resp.Request))
	} else if f.sent || !f.bounced {
		f.failed(secret.WithoutURL(err))
	}
}

// followRead follows no redirect of a write, which could turn it into a GET.
func (f *flight) followRead(next *http.Request, via []*http.Request) error {
	if !call.IsRead(via[0].Method) || len(via) >= mostHops {
		return http.ErrUseLastResponse
	}
	f.firstHop = cmp.Or(f.firstHop, next.Response.Request)
	f.retrying(false, 0)
	return nil
}

func (f *flight) leaveQueue() {
	if !f.granted {
		f.granted = true
		f.run.waiting.Add(-1)
	}
}

// cancelIfIdle spares a request in flight, whose answer is worth waiting for.
func (f *flight) cancelIfIdle() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.inFlight && f.run.ctx.Err() != nil {
		f.cancel()
	}
}

func (f *flight) setInFlight(inFlight bool, retryAt time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight, f.retryAt = inFlight, retryAt
}

func (f *flight) beforeSend() error {
	f.leaveQueue()
	// In this order, a stop either is seen here or finds the request in flight.
	f.setInFlight(true, time.Time{})
	err := context.Cause(f.run.ctx)
	if err == nil {
		err = f.intend()
	}
	if err != nil {
		f.setInFlight(false, time.Time{})
	}
	return err
}

// intend records, in one write, every member as unknown under the request's key.
func (f *flight) intend() error {
	leave := event{kind: leaving, at: time.Now().UTC(), key: f.key}
	if f.packed {
		leave.seat = journal.Seat{Size: len(f.members), Wrapper: f.run.config.Pack.wrapper()}
	}
	crew := f.run.journal.Crew()
	states, records := make([]state, len(f.members)), make([]*journal.Record, len(f.members))
	for i, e := range f.members {
		// The key may have aged in the queue.
		if doubted := e.state.Doubted; !doubted.IsZero() && e.plan != force && !f.run.harmless(e.Method) && !f.run.keyHolds(f.key, doubted) &&
			f.run.paced.KeysHonored() {
			return errKeyExpired
		}
		leave.content, leave.seat.Index = e.content, i
		states[i] = next(e.state, leave)
		states[i].Worker, states[i].Held = crew.Self, crew.Shared
		records[i] = &states[i].Record
	}
	before, err := f.intentBound()
	if err == nil {
		err = f.run.journal.Intend(before, records...)
	}
	f.bounced = errors.Is(err, journal.ErrTaken) || errors.Is(err, journal.ErrLapsed)
	if err != nil && !f.bounced {
		f.lostRecord(err)
	}
	if err != nil && !errors.Is(err, journal.ErrLapsed) {
		return err
	}
	for i, e := range f.members {
		e.state, e.sent = states[i], true
	}
	f.sent = true
	return err
}

// intentBound is the journal's count of intents at which the budgets run out.
func (f *flight) intentBound() (int64, error) {
	if last := &f.members[0].state; !last.Doubted.IsZero() && last.Key == f.key && f.run.keyHolds(f.key, last.Doubted) {
		return math.MaxInt64, nil // it is counted already
	}
	left, err := f.run.tab.allowance()
	return left.intents + left.requests, err
}

// store records how an attempt ended. final says that no other will follow.
func (f *flight) store(records []*journal.Record, final bool) {
	for _, record := range records {
		record.Held = record.Held && !final
	}
	err := f.run.journal.Settle(records...)
	if f.overtaken = errors.Is(err, journal.ErrTaken); err != nil && !f.overtaken {
		f.lostRecord(err)
	}
}

func (f *flight) retrying(uncertain bool, pause time.Duration) {
	if f.inFlight && uncertain {
		for _, e := range f.members { // the journal says as much already
			e.state = next(e.state, event{kind: unanswered, reason: e.state.Reason})
		}
	} else if f.inFlight {
		// A crash during the wait must not leave a refused item unknown.
		f.putOff()
	}
	f.setInFlight(false, time.Now().Add(pause))
	f.cancelIfIdle()
}

func (f *flight) lostRecord(err error) {
	f.unrecorded = true
	f.run.stop(err)
}
