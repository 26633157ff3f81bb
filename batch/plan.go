package batch

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/call"
)

// plan is what a run does with an item.
type plan int

const (
	leave  plan = iota
	send        // in any request, since a repeat cannot happen or cannot harm
	repeat      // in the very request that carried it last, whose key makes that safe
	force       // in any request, at a risk of a repeat that the user has accepted
)

var outcomes = [...]Outcome{journal.NotSent: NotSent, journal.Unknown: Unknown, journal.Rejected: Rejected, journal.Done: Done}

func resultOf(record *journal.Record) Result {
	return Result{
		ID: record.ID, Outcome: outcomes[record.Outcome], Attempts: record.Attempts, Key: record.Key,
		Status: record.Status, Body: record.Body, Truncated: record.Truncated, Reason: record.Reason, Picks: record.Picks,
		Partial: state{Record: *record}.partial(),
	}
}

func (e *entry) result() Result {
	result := resultOf(&e.state.Record)
	result.Line, result.SentThisRun, result.Pending = e.Line, e.sent, e.plan != leave
	return result
}

// decide sets an item's plan, given the journal's record of it.
func (j *Job) decide(e *entry) error {
	if e.Flaw != "" {
		return e.rejectFlawed()
	}
	if hold, err := j.reread(e); hold || err != nil {
		e.plan = leave
		return err
	}
	record, changed := &e.state.Record, e.changed()
	mended, retried := record.Outcome == journal.Rejected && changed, record.Outcome == journal.Unknown && !changed
	e.plan = leave
	switch {
	case record.Outcome == journal.NotSent, mended && record.Doubted.IsZero():
		e.plan = send
	case (mended || retried) && j.canRepeat(record):
		e.plan = repeat
	case (mended || retried) && j.harmless(e.Method):
		e.plan = send
	case record.Outcome != journal.Done && j.config.Resend != nil && j.config.Resend(e.result()):
		e.plan = force
	case changed && !mended:
		return e.locateError(fmt.Errorf("the id %q is %s in the journal, but %w", e.ID, outcomes[record.Outcome], ErrItemChanged))
	}
	if j.holdIfOvertaken(e); j.config.Pack == nil || e.plan == leave || e.plan == repeat || e.sent {
		return nil
	}
	if err := j.config.Pack.admits(e, j.paced.KeyHeader()); err != nil {
		return e.locateError(err)
	}
	return nil
}

// rejectFlawed settles an item that makes no request, unless it made one before that may have been applied.
func (e *entry) rejectFlawed() error {
	record := &e.state.Record
	if e.plan = leave; mayBeApplied(record) {
		return e.locateError(fmt.Errorf("the id %q is %s in the journal, but %w: %s", e.ID, outcomes[record.Outcome], ErrItemChanged, e.Flaw))
	}
	if record.At == 0 || e.changed() || record.Reason != e.Flaw {
		e.state, e.amended = e.state.ending(journal.Rejected, event{reason: e.Flaw}), true
		e.state.Content = e.content
	}
	return nil
}

// harmless says whether applying an item twice would not matter.
func (j *Job) harmless(method string) bool { return call.IsRead(method) || j.paced.RepeatableWrites() }

// keyHolds says whether the API still remembers a key that was first doubted then.
func (j *Job) keyHolds(key string, doubted time.Time) bool {
	return j.paced.KeysHonored() && key != "" && time.Since(doubted) < j.config.KeyLifetime
}

// canRepeat says whether the last request can be sent again as it was, under a
// key that holds. A pack needs all of its members for that, and its wrapper.
func (j *Job) canRepeat(record *journal.Record) bool {
	seat, pack := record.Pack, j.config.Pack
	return j.keyHolds(record.Key, record.Doubted) && (seat.Size == 0 ||
		pack != nil && pack.wrapper() == seat.Wrapper && j.unknownIn[record.Key] == seat.Size && !j.census.broken[record.Key])
}

// keyFor returns the key of an item that goes alone. It keeps a key for as long
// as an attempt under it may have been applied. Once the key has drawn a final
// answer it derives a new one, because a server may replay that answer, or
// refuse new content under the old key.
func (j *Job) keyFor(e *entry) string {
	last := &e.state.Record
	own := call.HeaderValue(e.Header, j.paced.KeyHeader())
	switch {
	case own != "":
		return own
	case call.IsRead(e.Method):
		return ""
	case last.Key == "":
		return idempotency.Key(j.identity.Name, e.ID)
	case last.Pack.Size > 0,
		last.Outcome == journal.Rejected && last.Doubted.IsZero(),
		last.Resolved && (last.Status != 0 || e.changed()):
		return idempotency.Key(last.Key, e.ID)
	}
	return last.Key
}

// packKey derives a new pack's key from its members and their last keys. So no
// two packs of a job share one, and a named job gets the same ones again.
func (j *Job) packKey(members []*entry) string {
	hash := sha256.New()
	var b []byte
	for _, e := range members {
		b = append(binary.AppendUvarint(b[:0], uint64(len(e.ID))), e.ID...)
		b = append(binary.AppendUvarint(b, uint64(len(e.state.Key))), e.state.Key...)
		hash.Write(append(b, e.content[:]...))
	}
	// No item has this for an id, since it is not UTF-8.
	return idempotency.Key(j.identity.Name, "\xffpack "+hex.EncodeToString(hash.Sum(nil)))
}
