package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/journal"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/retry"
)

const maxResponse = 1 << 20

var errKeyExpired = errors.New("the idempotency key is too old for a safe resend")

// flight takes one item through the client, and keeps its record true at every step.
type flight struct {
	*entry
	run     *run
	request *http.Request
	forced  bool
	rerun   bool // an earlier run left the item unknown
	// known is the record as it stands if the attempt in flight is not processed.
	known journal.Record

	granted    bool // a slot was granted at least once
	sent       bool
	unrecorded bool // the journal could not be written
	failure    string

	mu       sync.Mutex
	inFlight bool
	cancel   context.CancelFunc
}

func (r *run) newFlight(e *entry, next action) (*flight, error) {
	request, err := http.NewRequest(e.Method, e.URL, bytes.NewReader(e.Body))
	if err != nil {
		return nil, secret.WithoutURL(err)
	}
	if len(e.Body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(request.Header, r.config.Header)
	maps.Copy(request.Header, e.Header)
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host // net/http ignores the header
	}
	f := &flight{entry: e, run: r, request: request, forced: next == resend, rerun: Outcome(e.record.Outcome) == Unknown}
	f.known = journal.Record{
		ID: e.ID, Derived: e.derived, Content: e.content, Key: r.keyFor(e), Attempts: e.record.Attempts,
		Doubted: e.record.Doubted, Edited: !e.record.Doubted.IsZero() && (e.record.Edited || e.changed()),
	}
	if f.known.Key != "" {
		request.Header.Set(r.paced.KeyHeader(), f.known.Key)
	}
	return f, nil
}

func (f *flight) fly() {
	ctx, cancel := context.WithCancel(context.WithoutCancel(f.run.ctx))
	defer cancel()
	f.cancel = cancel
	defer context.AfterFunc(f.run.ctx, f.cancelIfIdle)()

	ctx = call.WithWatch(ctx, &call.Watch{BeforeSend: f.beforeSend, Retrying: f.retrying})
	resp, err := f.run.client.Do(f.request.WithContext(ctx))
	f.leaveQueue()
	if err != nil {
		f.failed(secret.WithoutURL(err))
		return
	}
	defer resp.Body.Close()
	f.answered(resp)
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

func (f *flight) setInFlight(inFlight bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inFlight = inFlight
}

func (f *flight) beforeSend() error {
	f.leaveQueue()
	// In this order, a stop either is seen here or finds the request in flight.
	f.setInFlight(true)
	err := context.Cause(f.run.ctx)
	if err == nil {
		err = f.intend()
	}
	if err != nil {
		f.setInFlight(false)
	}
	return err
}

func (f *flight) intend() error {
	// The key may have aged in the queue.
	if !f.forced && !f.record.Doubted.IsZero() && f.run.paced.KeysHonored() && !f.run.repeatable(f.Method, f.record) {
		return errKeyExpired
	}
	intent := f.known
	intent.Attempts++
	intent.Outcome, intent.Reason = string(Unknown), "the run ended before an answer came"
	if intent.Doubted.IsZero() {
		intent.Doubted = time.Now().UTC()
	}
	if err := f.run.journal.Intend(f.seq, intent); err != nil {
		f.lostRecord(err)
		return err
	}
	f.record, f.known.Attempts, f.sent = intent, intent.Attempts, true
	return nil
}

func (f *flight) retrying(uncertain bool) {
	if uncertain {
		f.known.Doubted = f.record.Doubted
	} else if f.inFlight && f.known.Doubted.IsZero() {
		// A crash during the wait must not leave a refused item unknown.
		f.settle(NotSent, "the run ended while the item waited for another attempt")
	}
	f.setInFlight(false)
	f.cancelIfIdle()
}

func (f *flight) failed(err error) {
	if failure, ok := errors.AsType[*retry.Error](err); ok {
		f.failure = failure.Err.Error() // the outcome says the rest
	} else {
		f.failure = err.Error()
	}
	if f.run.ctx.Err() != nil && errors.Is(err, context.Canceled) {
		f.failure = "the run stopped before the next attempt"
	}
	switch {
	case !f.sent:
		f.record.Reason = f.failure // the journal's record still holds
	case f.inFlight && !errors.Is(err, retry.ErrNotSent):
		f.settle(Unknown, "no answer came: "+f.failure)
	default:
		f.settle(NotSent, f.failure)
	}
}

func (f *flight) answered(resp *http.Response) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	f.known.Status, f.known.Truncated = resp.StatusCode, err != nil || len(body) > maxResponse
	f.known.Body = secret.Scrub(body[:min(len(body), maxResponse)], resp.Request)

	outcome, reason := verdict(f.Method, resp.StatusCode), ""
	// With no attempt in flight, this is an earlier response that the client kept.
	if state := call.StateFrom(resp.Request.Context()); !f.inFlight || state != nil && state.Verdict.Unprocessed {
		outcome = NotSent
	}
	if outcome != Done {
		f.failure = strings.TrimSpace(fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
	}
	if target, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		reason = "redirected to " + origin(target) + target.EscapedPath() + ", which was not followed"
		f.failure = reason
	}
	if !f.known.Doubted.IsZero() && (outcome == NotSent || outcome == Rejected && !f.settlesDoubt(resp)) {
		outcome, reason = Unknown, f.failure+", but an earlier attempt may have been applied"
	}
	f.settle(outcome, reason)
}

// settlesDoubt says whether a rejection also speaks for an earlier attempt of unknown result.
func (f *flight) settlesDoubt(resp *http.Response) bool {
	sameRequest := f.run.keyHolds(f.known) && !f.known.Edited
	if call.IsRead(f.Method) && !f.known.Edited || sameRequest && strings.EqualFold(resp.Header.Get("Idempotent-Replayed"), "true") {
		f.known.Doubted = time.Time{}
		return true
	}
	// Here the doubt stays on record, so that a mended item goes under the same key.
	return sameRequest && judgesContent(resp.StatusCode)
}

// settle records the outcome of the last attempt, unless an earlier one casts doubt on it.
func (f *flight) settle(outcome Outcome, reason string) {
	record := f.known
	switch {
	case outcome == Done:
		record.Doubted, record.Edited = time.Time{}, false
	case outcome == Unknown:
		record.Doubted = f.record.Doubted
	case outcome == NotSent && !record.Doubted.IsZero():
		outcome = Unknown
	}
	record.Outcome, record.Reason = string(outcome), reason
	f.record = record
	if err := f.run.journal.Settle(f.seq, record); err != nil {
		f.lostRecord(err)
	}
}

func (f *flight) lostRecord(err error) {
	f.unrecorded = true
	f.run.stop(err)
}

// health is what an item's end says about the server and the credentials.
type health int

const (
	silent health = iota
	healthy
	failing
)

func (f *flight) health(anyDone bool) health {
	switch status := f.known.Status; {
	case status == http.StatusForbidden && !anyDone, status/100 == 3 && !call.IsRead(f.Method):
		return failing
	case verdict(f.Method, status) == Done, verdict(f.Method, status) == Rejected:
		return healthy
	case f.rerun && status >= 500:
		// Items that always fail come first in a rerun, and must not block the rest for ever.
		return silent
	}
	return failing
}
