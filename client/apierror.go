package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/verdict"
	"github.com/evenpace-go/evenpace/retry"
)

// APIError is an error response. Fields that the body lacks are empty.
//
// It matches retry.ErrUnknown if the call was a write that may have been
// applied all the same, as after a 5xx, and retry.ErrNotSent if a limiter
// refused it.
type APIError struct {
	Status int
	// Code, Title and Detail are those of Noryo's problem, or of Kard's first error.
	Code, Title, Detail string
	RequestID           string
	// RetryAfter is zero if the server named no time.
	RetryAfter time.Duration
	// Key is the idempotency key that the request carried.
	Key string
	// Body is the first 64 KiB of the response's body.
	Body []byte

	count int
	// kind is the one of package retry's errors that it matches, or nil.
	kind error
}

// ResponseError returns an *APIError for a status of 400 or more, and for a 207
// that lists errors. Otherwise it returns nil. The body can still be read, and
// must still be closed.
func ResponseError(resp *http.Response) error {
	partial := resp.StatusCode == http.StatusMultiStatus
	if resp.StatusCode < http.StatusBadRequest && !partial {
		return nil
	}
	type problem struct{ Code, Title, Detail, Message string }
	var parsed struct {
		problem
		RequestID string `json:"request_id"`
		Errors    []problem
	}
	body, _ := verdict.Peek(resp)
	// A body that is not JSON still gives an error with its status.
	unreadable := json.Unmarshal(body, &parsed) != nil
	if partial && !unreadable && len(parsed.Errors) == 0 {
		return nil
	}
	first := parsed.problem
	if len(parsed.Errors) > 0 && first == (problem{}) {
		first = parsed.Errors[0]
	}
	e := &APIError{
		Status: resp.StatusCode, Code: first.Code, Title: first.Title, Detail: cmp.Or(first.Detail, first.Message),
		RequestID: parsed.RequestID, Body: slices.Clone(body), count: len(parsed.Errors),
	}
	e.RetryAfter, _ = dialect.RetryAfter(resp.Header, time.Now())
	if resp.Request != nil {
		if state := call.StateFrom(resp.Request.Context()); state != nil {
			e.Key = state.Key
			switch {
			case state.Uncertain && !partial && (state.AfterWrite || !call.IsRead(resp.Request.Method)):
				e.kind = retry.ErrUnknown
			case resp.StatusCode == http.StatusTooManyRequests || state.Verdict.Unprocessed:
				e.kind = retry.ErrNotSent
			}
		}
	}
	return e
}

func (e *APIError) Error() string {
	parts := []string{fmt.Sprintf("status %d", e.Status), cmp.Or(e.Code, e.Title, http.StatusText(e.Status)), e.Detail}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	if e.count > 1 {
		text += fmt.Sprintf(" (and %d more)", e.count-1)
	}
	if errors.Is(e, retry.ErrUnknown) {
		text += " (the write may have been applied)"
	}
	return text
}

// Is matches retry.ErrUnknown or retry.ErrNotSent, where one applies.
func (e *APIError) Is(target error) bool { return e.kind != nil && target == e.kind }
