package batch

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/journal"
)

// action is what a run does with an item.
type action int

const (
	leave  action = iota
	send          // cannot repeat a write
	resend        // could repeat one, and the user has accepted that
)

func mayBeApplied(outcome string, doubted time.Time) bool {
	return Outcome(outcome) == Done || !doubted.IsZero()
}

func (e *entry) changed() bool {
	return e.record.ID != "" && !bytes.Equal(e.record.Content, e.content)
}

func resultOf(record journal.Record) Result {
	return Result{
		ID: record.ID, Outcome: cmp.Or(Outcome(record.Outcome), NotSent), Attempts: record.Attempts, Key: record.Key,
		Status: record.Status, Body: record.Body, Truncated: record.Truncated, Reason: record.Reason,
		Partial: record.Status == http.StatusMultiStatus,
	}
}

func (e *entry) result() Result {
	result := resultOf(e.record)
	result.ID, result.Line = e.ID, e.Line
	return result
}

// decide says what may be done with an item, given the journal's record of it.
func (j *Job) decide(e *entry) (action, error) {
	outcome, changed := Outcome(e.record.Outcome), e.changed()
	mended, retried := outcome == Rejected && changed, outcome == Unknown && !changed
	switch {
	case outcome == "", outcome == NotSent, (mended || retried) && j.repeatable(e.Method, e.record):
		return send, nil
	case outcome != Done && j.config.Resend != nil && j.config.Resend(e.result()):
		return resend, nil
	case changed && !mended:
		return leave, e.locateError(fmt.Errorf("the id %q is %s in the journal, but %w", e.ID, outcome, ErrItemChanged))
	}
	return leave, nil
}

// repeatable says whether sending again cannot apply a write twice.
func (j *Job) repeatable(method string, record journal.Record) bool {
	return record.Doubted.IsZero() || call.IsRead(method) || j.keyHolds(record)
}

func (j *Job) keyHolds(record journal.Record) bool {
	return j.paced.KeysHonored() && record.Key != "" && time.Since(record.Doubted) < j.config.KeyLifetime
}

// keyFor keeps a key for as long as an attempt under it may have been applied.
// After a plain rejection it derives a new one, because a server may replay the
// rejection, or refuse new content under the old key.
func (j *Job) keyFor(e *entry) string {
	last := e.record
	own := call.HeaderValue(e.Header, j.paced.KeyHeader())
	switch {
	case own != "":
		return own
	case call.IsRead(e.Method):
		return ""
	case last.Key == "":
		return idempotency.Key(j.identity.Name, e.ID)
	case Outcome(last.Outcome) == Rejected && last.Doubted.IsZero():
		return idempotency.Key(last.Key, e.ID)
	}
	return last.Key
}

// verdict is what one answer says about the attempt that drew it.
func verdict(method string, status int) Outcome {
	switch {
	case status >= 200 && status < 300:
		return Done
	case status == http.StatusUnauthorized, status == http.StatusProxyAuthRequired, status == http.StatusTooManyRequests:
		// These are about the caller, not the item, which a later run should send.
		return NotSent
	case status == http.StatusRequestTimeout, status >= 500, status < 200:
		return Unknown
	case status >= 400, status == http.StatusTemporaryRedirect, status == http.StatusPermanentRedirect, call.IsRead(method):
		return Rejected
	}
	// Servers answer a write with 301, 302 or 303 both when they have applied it
	// and when they have not.
	return Unknown
}

// judgesContent says whether a status is about the request's bytes. An API that
// honours keys would have replayed a success, so such a refusal also settles an
// earlier attempt with the same key and bytes. A 401, 403, 404 or 429 comes
// before the key is looked up, and a 409 may mean that it is still in use.
func judgesContent(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return true
	}
	return false
}
