package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/repeat"
)

// This file keeps a retry loop above us from repeating a write whose result is unknown.

// unknownWrite is what is remembered of one.
type unknownWrite struct {
	key, cause string
	attempts   int
}

// gaveNoAnswer recognises a gateway's word that the API did not answer. The last two are Cloudflare's.
func gaveNoAnswer(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status == 520 || status == 524
}

// identity names a call's write.
type identity struct {
	repeat.Write
	// inHeader says that its caller set the key's header itself.
	inHeader bool
}

// identify returns nil for a call that is not remembered.
func (e *exchange) identify() *identity {
	ctx := e.req.Context()
	if watch := call.WatchFrom(ctx); e.identified != nil || watch != nil && watch.Journaled {
		return e.identified
	}
	tenant := ""
	if e.config.Tenant != nil {
		tenant = e.config.Tenant(e.req)
	}
	readable := *e.req
	if readable.GetBody = e.body.reopen; e.body.recording != nil {
		readable.GetBody = e.body.recording.start
	}
	if e.body.tooLong() {
		// Only its start is at hand, so its length must stand for the rest.
		tenant = fmt.Sprintln(tenant, e.req.ContentLength)
	}
	write, ok := repeat.Identify(&readable, e.config.KeyHeader, tenant)
	if !ok {
		return nil
	}
	added := call.AddedKeyFrom(ctx)
	ours := e.borrowedKey || added != nil && added.Key == write.Key
	if chosen := added != nil && added.Chosen; ours && !chosen {
		// A random key says nothing of which write this is.
		write.Key = ""
	}
	return &identity{write, write.Key != "" && !ours}
}

// mayRepeat says whether a write to the same URL is remembered.
func (e *exchange) mayRepeat() (found bool) {
	if call.NeedsKey(e.req.Method) && !e.unknown.Empty() {
		_, found = e.unknown.Find(repeat.Target(e.req))
	}
	return found
}

// meetFirst returns an error if the call repeats an unknown write and must not
// be sent. A repeat that may be sent carries on where the first one ended.
func (e *exchange) meetFirst() error {
	if !e.mayRepeat() {
		return nil
	}
	write := e.identify()
	if write == nil {
		return nil
	}
	// A write that only begins as the first did would be lost under its key.
	keyProtects := e.config.KeysHonored && e.state.Key != "" && (write.Key != "" || !e.body.tooLong())
	if vouched := write.inHeader && !e.config.KeysIgnored; !vouched && !keyProtects && !e.repeatable() {
		first, found := e.unknown.Find(write.Write)
		if !found {
			return nil
		}
		return &Error{Key: first.key, Attempts: first.attempts, settled: ErrUnknown, Err: fmt.Errorf(
			"%s; %w: to send it on purpose, give it a new %s, or wait two minutes", first.cause, call.ErrRepeat, e.config.KeyHeader)}
	}
	first, found := e.unknown.Take(write.Write)
	if !found {
		return nil
	}
	e.state.Uncertain, e.unanswered = true, true
	if first.key != "" && first.key != e.state.Key {
		e.req = e.req.Clone(e.req.Context())
		e.req.Header.Set(e.config.KeyHeader, first.key)
		e.state.Key, e.borrowedKey = first.key, true
	}
	return nil
}

// noteResult remembers the call's write, if what the caller is about to get leaves it unknown.
func (e *exchange) noteResult(resp *http.Response, err error) {
	// After an attempt with an unknown result, an error settles nothing unless it is a replay.
	answered := resp != nil && e.outcome == Answered && (resp.StatusCode < http.StatusBadRequest || e.state.Verdict.Replayed)
	if answered || !e.state.Uncertain {
		if resp != nil && resp.StatusCode < http.StatusBadRequest && e.body.isFile() {
			// The answer may yet prove cut short, or a diversion, and by then the file is closed.
			e.identified = e.identify()
		}
		if resp != nil && call.NeedsKey(e.req.Method) && resp.StatusCode/100 == 2 && resp.Body != http.NoBody {
			e.answer.ReadCloser, e.answer.exchange = resp.Body, e
			resp.Body = &e.answer
		}
		return
	}
	var cause error
	if failure, failed := errors.AsType[*Error](err); failed {
		cause = failure.Err
	} else {
		cause = fmt.Errorf("status %d", resp.StatusCode)
	}
	switch {
	case e.state.AfterWrite && !e.write:
		_ = redirectedWrite(e.req).Doubt(fmt.Errorf("after a redirect: %w", cause))
	case e.unanswered || e.config.KeysIgnored || e.state.AfterWrite:
		_ = e.Doubt(cause)
	}
}

// Doubt implements call.Doubter.
func (e *exchange) Doubt(cause error) error {
	failure := &Error{Key: e.state.Key, Attempts: e.state.Attempts, Err: cause, settled: ErrUnknown}
	if e.noted.Swap(true) {
		return failure
	}
	if write := e.identify(); write != nil {
		// The repeat may bring the key that the error gave it or, unless the first had a header, none.
		names := []repeat.Write{{Digest: write.Digest, Key: e.state.Key}, repeat.Target(e.req)}
		if !write.inHeader && e.state.Key != "" {
			names = append(names, repeat.Write{Digest: write.Digest})
		}
		e.unknown.Add(unknownWrite{e.state.Key, fmt.Sprintf("%.200v", cause), e.state.Attempts}, names...)
	}
	return failure
}

// DoubtAnswer implements call.Doubter.
func (e *exchange) DoubtAnswer(status int) {
	if e.config.KeysIgnored {
		_ = e.Doubt(fmt.Errorf("status %d", status))
	}
}

// answerBody notices that a write's answer is cut short, which SDKs retry as they do a lost one.
type answerBody struct {
	io.ReadCloser
	exchange *exchange
}

func (b *answerBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if e := b.exchange; err != nil && !errors.Is(err, io.EOF) && !errors.Is(e.req.Context().Err(), context.Canceled) &&
		!strings.HasPrefix(e.resp.Header.Get("Content-Type"), "text/event-stream") {
		_ = e.Doubt(fmt.Errorf("the answer was cut short: %w", bare(err)))
	}
	return n, err
}

func (b *answerBody) Close() error {
	b.exchange.noted.Store(true)
	return b.ReadCloser.Close()
}
