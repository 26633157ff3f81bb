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
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/retry"
)

const (
	// maxErrorBody holds a bulk write's errors for 500 items, at 16 KiB each.
	maxErrorBody = 8 << 20
	// longErrorTime is how long a body may take after its first 64 KiB.
	longErrorTime = 30 * time.Second
)

// APIError is an error response. Fields that the body lacks are empty.
//
// It matches retry.ErrUnknown if the call was a write that may have been
// applied all the same, as after a 5xx, and retry.ErrNotSent if the server
// turned it away unprocessed, as a limiter does.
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

	// cut says that the body was too long to be read to its end.
	cut bool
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

// ResponseError returns an *APIError for a status of 400 or more, for a 207
// that lists errors, and for a seeming success that the client judged to be
// none, such as a GraphQL refusal. Otherwise it returns nil. It parses up to
// 8 MiB of the body, which can still be read, and must still be closed.
func ResponseError(resp *http.Response) error {
	if err := diverted(resp); err != nil {
		return err
	}
	state := &call.State{}
	if resp.Request != nil {
		state = cmp.Or(call.StateFrom(resp.Request.Context()), state)
	}
	failed := resp.StatusCode >= http.StatusBadRequest || state.Verdict.Kind != verdict.Undecided && state.Verdict.Kind != verdict.Answered
	if !failed && resp.StatusCode != http.StatusMultiStatus {
		return nil
	}
	start, _ := verdict.Peek(resp)
	content := verdict.Content(resp, maxErrorBody, longErrorTime)
	// A body that is not JSON still gives an error with its status.
	body, readable := provider.ParseError(content)
	if !failed && readable && len(body.Listed) == 0 {
		return nil
	}
	e := &APIError{
		Status: resp.StatusCode, Code: body.Main.Code, Title: body.Main.Title, Detail: body.Main.Detail, RequestID: body.RequestID,
		Key: state.Key, Body: slices.Clone(start), cut: len(content) == maxErrorBody,
	}
	for _, entry := range body.Listed {
		e.Problems = append(e.Problems, Problem{ID: entry.ID, Code: entry.Code, Title: entry.Title, Detail: entry.Detail, Pointer: entry.Pointer})
	}
	e.RetryAfter, _ = provider.RetryAfter(resp.Header, time.Now())
	e.RetryAfter = cmp.Or(e.RetryAfter, state.Verdict.RetryAfter)
	switch {
	case failed && state.Uncertain && (state.AfterWrite || !call.IsRead(resp.Request.Method)):
		e.kind = retry.ErrUnknown
	case state.Verdict.Unprocessed:
		e.kind = retry.ErrNotSent
	}
	return e
}

func (e *APIError) Error() string {
	parts := []string{fmt.Sprintf("status %d", e.Status), cmp.Or(e.Code, e.Title, http.StatusText(e.Status)), e.Detail}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	if len(e.Problems) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(e.Problems)-1)
	}
	if e.cut {
		text += fmt.Sprintf(" (the body is over %d MiB, so its errors were not read)", maxErrorBody>>20)
	}
	if errors.Is(e, retry.ErrUnknown) {
		text += " (the write may have been applied)"
	}
	return text
}

// Is matches retry.ErrUnknown or retry.ErrNotSent, where one applies.
func (e *APIError) Is(target error) bool { return e.kind != nil && target == e.kind }
