package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/retry"
)

const (
	// bodyTime is how long a body may take, and streamTime how long a success of unknown length, which may be a stream.
	bodyTime, streamTime = 30 * time.Second, 2 * time.Second
	// successBytes is how much of a success is read, since the caller is waiting to use it.
	successBytes = 1 << 20
	// unstatedWait is what retry.After says of a refusal that names no time.
	unstatedWait = time.Second
)

// APIError is a response that is no success. Fields that the body lacks are empty.
//
// It matches retry.ErrUnknown if the call was a write that may have been
// applied, as after a 5xx or a 200 that says "ok":false, and retry.ErrNotSent if
// the server turned it away unprocessed, as a limiter does.
type APIError struct {
	Status int
	// Code, Title and Detail are those of the body's error, or of its first.
	Code, Title, Detail string
	// Problems are all the entries of the body's list of errors. After a bulk
	// write they name the items that failed.
	Problems  []Problem
	RequestID string
	// RetryAfter is zero if the server named no time.
	RetryAfter time.Duration
	// Key is the idempotency key that the request carried.
	Key string
	// Body is the first 64 KiB of the response's body.
	Body []byte

	// note says what the status does not.
	note string
	// readyAt is when a refused call is worth making again, or zero.
	readyAt time.Time
	// kind is the one of package retry's errors that it matches, or nil.
	kind error
}

// Problem is one entry in a response's list of errors.
type Problem struct {
	// ID is the entry's id. In Kard's 207 it is that of the failed item.
	ID                  string
	Code, Title, Detail string
	// Pointer is a JSON pointer to the part of the request that is at fault.
	Pointer string

	_ [0]func()
}

// ResponseError returns an *APIError for a status of 400 or more, for a refusal
// under any status, and for an answer to a write that does not show it to be
// done: a 2xx whose body denies it, is cut short or is a web page, a 207, or a
// redirect that was not followed. A judge that returns Answered replaces that
// guess. Otherwise it returns nil.
//
// It reads up to 8 MiB of an error, and 1 MiB of a write's JSON or HTML success,
// never of a stream. The body can still be read, and must still be closed.
func ResponseError(resp *http.Response) error {
	if err := diverted(resp); err != nil {
		return err
	}
	state := &call.State{}
	if resp.Request != nil {
		state = cmp.Or(call.StateFrom(resp.Request.Context()), state)
	}
	request, said := verdict.RequestOf(resp), state.Verdict
	answer := verdict.Answer{Status: resp.StatusCode, Header: resp.Header}
	switch status := resp.StatusCode; {
	case status >= http.StatusBadRequest, status == http.StatusMultiStatus, said.Kind != verdict.Undecided && said.Kind != verdict.Answered:
		answer = verdict.Glimpse(resp, verdict.MaxAnswer, bodyTime)
	case request.Read, status < http.StatusOK, status == http.StatusSeeOther, status == http.StatusNotModified:
		return nil
	case verdict.MayDeny(resp) && resp.ContentLength > 0:
		answer = verdict.Glimpse(resp, successBytes, bodyTime)
	case verdict.MayDeny(resp):
		answer = verdict.Glimpse(resp, successBytes, streamTime)
	}
	answer.Request, answer.Verdict = request, said
	ruling := verdict.Judge(&answer, verdict.Word{})
	if ruling.Fate == verdict.Done || ruling.Fate == verdict.Incomplete {
		return nil
	}
	e := describe(resp, &answer, ruling)
	e.Key = state.Key
	switch {
	case resp.StatusCode == http.StatusMultiStatus && len(e.Problems) > 0:
		e.note = "" // those items failed, and the others were applied
	case !request.Read && (ruling.Fate == verdict.Unknown || state.Uncertain && (!said.Replayed || resp.StatusCode >= http.StatusInternalServerError)):
		if e.kind = retry.ErrUnknown; state.Doubter != nil {
			state.DoubtAnswer(resp.StatusCode)
		}
	case said.Unprocessed:
		e.kind = retry.ErrNotSent
	}
	refused := said.Kind == verdict.Refused || said.Kind == verdict.NotProcessed || said.Kind == verdict.Undecided && e.Status == http.StatusTooManyRequests
	if wait := max(said.Wait, e.RetryAfter); wait > 0 || refused {
		e.readyAt = time.Now().Add(cmp.Or(wait, unstatedWait))
	}
	if len(answer.Body) > 0 {
		start, _ := verdict.Peek(resp)
		e.Body = slices.Clone(start)
	}
	return e
}

// describe fills in what the response itself says.
func describe(resp *http.Response, answer *verdict.Answer, ruling verdict.Ruling) *APIError {
	// A body that is not JSON still gives an error with its status.
	body, _ := provider.ParseError(secret.Scrub(answer.Body, resp.Request))
	e := &APIError{Status: resp.StatusCode, Code: body.Main.Code, Title: body.Main.Title, Detail: body.Main.Detail, RequestID: body.RequestID}
	for _, entry := range body.Listed {
		e.Problems = append(e.Problems, Problem{ID: entry.ID, Code: entry.Code, Title: entry.Title, Detail: entry.Detail, Pointer: entry.Pointer})
	}
	e.RetryAfter, _ = provider.RetryAfter(resp.Header, time.Now())
	e.RetryAfter = cmp.Or(e.RetryAfter, answer.Verdict.RetryAfter)
	if ruling.Fate == verdict.Unknown {
		e.note, e.Detail = ruling.Reason, cmp.Or(e.Detail, provider.MessageIn(secret.Scrub(ruling.Quote, resp.Request)))
	}
	if ruling.Doubt != verdict.NoDoubt && !answer.Verdict.Decided {
		e.note += "; client.WithJudge can say what a success is"
	}
	if answer.Long && resp.StatusCode >= http.StatusMultiStatus {
		e.note = fmt.Sprintf("the body is over %d MiB, so its errors were not read", verdict.MaxAnswer>>20)
	}
	return e
}

func (e *APIError) Error() string {
	parts := []string{fmt.Sprintf("status %d", e.Status), cmp.Or(e.Code, e.Title, http.StatusText(e.Status)), e.Detail}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	if len(e.Problems) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(e.Problems)-1)
	}
	if e.note != "" {
		text += " (" + e.note + ")"
	}
	if errors.Is(e, retry.ErrUnknown) {
		text += " (the write may have been applied)"
	}
	return text
}

// Is matches retry.ErrUnknown or retry.ErrNotSent, where one applies.
func (e *APIError) Is(target error) bool { return e.kind != nil && target == e.kind }

// Unwrap lets retry.After tell when a refused call is worth making again.
func (e *APIError) Unwrap() error {
	if e.readyAt.IsZero() {
		return nil
	}
	return call.Late{ReadyAt: e.readyAt}
}
