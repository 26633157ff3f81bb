package batch

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// state is where an item stands. It changes only through next.
//
// The rule behind every step is doubt. An item is in doubt from the moment a
// request carries it until an answer says what became of that request. A later
// answer speaks only for its own attempt, so it lifts an earlier attempt's doubt
// only if it is a success, or if the key makes it the answer to both.
type state struct {
	journal.Record
	// earlier is what Doubted goes back to if the attempt in flight had no effect.
	earlier time.Time
}

// eventKind is what has happened to an item.
type eventKind int

const (
	leaving     eventKind = iota // an attempt is about to leave
	accepted                     // the server applied it
	turnedDown                   // the server will not apply it as it is
	spared                       // the server turned down its pack, for the sake of other items
	unprocessed                  // the attempt had no effect, and says nothing about the item
	unanswered                   // the attempt may or may not have had an effect

	foundApplied    // the user's word
	foundNotApplied // likewise
)

// event is one thing that happened, with the facts that decide what it proves.
type event struct {
	kind eventKind

	// These describe an attempt that is leaving.
	at      time.Time
	content [16]byte
	key     string
	seat    journal.Seat

	// These describe how it ended.
	status    int
	body      []byte
	truncated bool
	reason    string
	// doubtful says that the answer leaves open what the user's rules may settle or,
	// if the item is accepted, that it is only partly done. evidence serves those rules.
	doubtful bool
	evidence []byte
	picks    map[string]json.RawMessage
	// harmless says that applying the item twice would not matter.
	harmless bool
	// keyHolds says that the API still remembers the key from the first doubted attempt.
	keyHolds bool
	// replayed says that the server took the answer from its store of keys.
	replayed bool
}

// cutOff is the reason recorded as a request leaves. It stands only if the run dies.
const cutOff = "the run ended before an answer came"

// next returns where an item stands after an event.
func next(s state, e event) state {
	switch e.kind {
	case leaving:
		s.Edited = !s.Doubted.IsZero() && (s.Edited || s.Content != e.content || s.Key != e.key)
		s.earlier, s.Doubted = s.Doubted, cmp.Or(s.Doubted, e.at)
		s.Content, s.Key, s.Pack, s.Attempts = e.content, e.key, e.seat, s.Attempts+1
		s.Resolved, s.Absent = false, false
		return s.ending(journal.Unknown, event{reason: cutOff})
	case accepted:
		return s.sure().ending(journal.Done, e)
	case unanswered:
		s.earlier = s.Doubted
		return s.ending(journal.Unknown, e)
	case unprocessed:
		return s.withoutEffect(journal.NotSent, e)
	case turnedDown, spared:
		return s.afterRefusal(e)
	case foundApplied:
		if s.Outcome != journal.Done || s.partial() {
			s = s.sure()
			s.Outcome, s.Resolved, s.Reason = journal.Done, true, "resolved as applied"
		}
	case foundNotApplied:
		if s = s.sure(); s.Outcome == journal.Done || s.Outcome == journal.Unknown {
			s.Outcome, s.Resolved, s.Reason = journal.NotSent, true, "resolved as not applied"
		}
	}
	return s
}

func (s state) afterRefusal(e event) state {
	outcome := journal.Rejected
	if e.kind == spared {
		outcome = journal.NotSent
	}
	// An API that honours keys gives the first attempt's answer again. A 4xx that is
	// not marked as such may be about this attempt alone, as when the key is in use.
	answersBoth := e.keyHolds && !s.Edited && (e.replayed || isSuccess(e.status))
	switch {
	// A pack's items never travel under its key again, so there is no use in keeping the doubt.
	case e.harmless, answersBoth && (e.replayed || s.Pack.Size > 0):
		return s.sure().ending(outcome, e)
	case answersBoth:
		// The doubt stays on record, so that a mended item goes under the same key.
		s.Doubted = s.earlier
		return s.ending(outcome, e)
	}
	return s.withoutEffect(outcome, e)
}

// withoutEffect ends an attempt that says nothing about earlier ones.
func (s state) withoutEffect(outcome journal.Outcome, e event) state {
	if s.Doubted = s.earlier; s.Doubted.IsZero() {
		return s.ending(outcome, e)
	}
	e.reason = cmp.Or(e.reason, "this attempt did nothing") + ", but an earlier attempt may have been applied"
	return s.ending(journal.Unknown, e)
}

func (s state) sure() state {
	s.Doubted, s.earlier, s.Edited = time.Time{}, time.Time{}, false
	return s
}

func (s state) ending(outcome journal.Outcome, e event) state {
	s.Outcome, s.Status, s.Body, s.Truncated, s.Reason = outcome, e.status, e.body, e.truncated, e.reason
	s.Doubtful, s.Evidence, s.Picks = e.doubtful, e.evidence, e.picks
	return s
}

// partial says that an item is done, but not wholly. Journals before format 3 kept no evidence, and said so of every 207.
func (s state) partial() bool {
	return s.Outcome == journal.Done && !s.Resolved && (s.Doubtful || s.Status == http.StatusMultiStatus && s.Pack.Size == 0 && len(s.Evidence) == 0)
}

func isSuccess(status int) bool { return status/100 == 2 }

func mayBeApplied(record *journal.Record) bool {
	return record.Outcome == journal.Done || !record.Doubted.IsZero()
}
