package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"
)

// Job says whose journal it is.
type Job struct {
	// Name is what the idempotency keys derive from.
	Name string `json:"name"`
	// Origin is the target's scheme and host. The rest of a URL may hold a
	// credential, so it is kept only as part of the digest Target.
	Origin string `json:"origin"`
	Target []byte `json:"target"`
	// Identity is what package identity remembers of the job's account and input.
	Identity []byte `json:"identity,omitempty"`
	// Pact is a digest of all that workers must agree on to share the job.
	Pact []byte `json:"pact,omitempty"`
}

// Note is what the latest run has to tell someone who looks on.
type Note struct {
	// Items is how many the input held, or zero if they were not counted.
	Items int       `json:"items,omitempty"`
	Wait  string    `json:"wait,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Budgets has the most that the run may spend of each pick.
	Budgets map[string]float64 `json:"budgets,omitempty"`
}

// Outcome is stored as its number.
type Outcome uint8

// The outcomes. An item that has no record is NotSent.
const (
	NotSent Outcome = iota
	Unknown
	Rejected
	Done
)

// Record is where one item stands. Before a request leaves, its record says
// Unknown, so a crash needs no recovery step.
type Record struct {
	// At is the record's place in the file, or zero if it was never stored.
	// Storing the record again replaces the one there, and changes At.
	At int64

	ID string
	// Derived says that ID was made from the content.
	Derived bool
	// Content is a digest of the request.
	Content  [16]byte
	Outcome  Outcome
	Attempts int
	Key      string
	Pack     Seat
	// Doubted is when the first attempt left that may have been applied
	// without our hearing of it. It is zero if there is none.
	Doubted time.Time
	// Edited says that the content or the key has changed since that attempt.
	Edited bool
	// Resolved says that the outcome is the user's word.
	Resolved bool
	// Absent says that the item was not in the input when that was last checked.
	Absent bool
	// Worker is who last sent the item, in a shared journal. Held says that it has not finished with it.
	Worker uint64
	Held   bool

	Status    int
	Body      []byte
	Truncated bool
	Reason    string
	// Evidence is what judging the answer again needs besides its body, and Picks are the values that the user took from it.
	Evidence []byte
	Picks    map[string]json.RawMessage
	// Doubtful says that an answer came, and was no evidence either way.
	Doubtful bool
}

// Seat is an item's place in the pack that last carried it. The members of a
// pack share its key. An item that was sent alone has the zero Seat.
type Seat struct {
	Size, Index int
	// Wrapper is a digest of the bytes around the members.
	Wrapper uint32
}

// flags lists the record's yes-or-no fields, from the lowest stored bit up.
func (r *Record) flags() [7]*bool {
	return [...]*bool{&r.Derived, &r.Edited, &r.Resolved, &r.Absent, &r.Truncated, &r.Held, &r.Doubtful}
}

// appendTo and decodeRecord are the stored form, which FORMAT.md describes.
func (r *Record) appendTo(b []byte) []byte {
	var flags, doubted uint64
	for bit, set := range r.flags() {
		if *set {
			flags |= 1 << bit
		}
	}
	if !r.Doubted.IsZero() {
		doubted = uint64(r.Doubted.UnixNano())
	}
	b = append(b, r.Content[:]...)
	for _, number := range [...]uint64{
		uint64(r.At), uint64(r.Outcome), flags, uint64(r.Attempts), doubted, uint64(r.Status),
		uint64(r.Pack.Size), uint64(r.Pack.Index), uint64(r.Pack.Wrapper),
	} {
		b = binary.AppendUvarint(b, number)
	}
	b = appendSized(appendSized(appendSized(appendSized(b, r.ID), r.Key), r.Reason), r.Body)
	if r.Worker == 0 && len(r.Evidence) == 0 && len(r.Picks) == 0 {
		return b
	}
	b = appendSized(binary.AppendUvarint(b, r.Worker), r.Evidence)
	for name, value := range r.Picks {
		b = appendSized(appendSized(b, name), []byte(value))
	}
	return b
}

func appendSized[T string | []byte](b []byte, text T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

var errMalformed = errors.New("a record is malformed")

// decodeRecord leaves Body and Evidence pointing into payload.
func decodeRecord(payload []byte, at int64) (Record, error) {
	r, in := Record{At: at}, fields{rest: payload}
	copy(r.Content[:], in.take(uint64(len(r.Content))))
	in.number() // the record that this one replaced
	r.Outcome = Outcome(in.number())
	flags := in.number()
	for bit, set := range r.flags() {
		*set = flags&(1<<bit) != 0
	}
	r.Attempts = int(in.number())
	if doubted := in.number(); doubted != 0 {
		r.Doubted = time.Unix(0, int64(doubted)).UTC()
	}
	r.Status = int(in.number())
	r.Pack = Seat{Size: int(in.number()), Index: int(in.number()), Wrapper: uint32(in.number())}
	r.ID, r.Key, r.Reason = string(in.sized()), string(in.sized()), string(in.sized())
	if body := in.sized(); len(body) > 0 {
		r.Body = body
	}
	if len(in.rest) > 0 {
		r.Worker = in.number()
		if evidence := in.sized(); len(evidence) > 0 {
			r.Evidence = evidence
		}
	}
	for len(in.rest) > 0 && !in.short {
		if r.Picks == nil {
			r.Picks = map[string]json.RawMessage{}
		}
		name := string(in.sized())
		r.Picks[name] = bytes.Clone(in.sized())
	}
	if in.short || r.Outcome > Done {
		return Record{}, errMalformed
	}
	return r, nil
}

// replacedBy returns the place of the record that this one replaces, or zero.
func replacedBy(payload []byte) int64 {
	in := fields{rest: payload}
	in.take(uint64(len(Record{}.Content)))
	return int64(in.number())
}

// idOf is quicker than decodeRecord.
func idOf(payload []byte) (id string, ok bool) {
	const numbers = 9
	in := fields{rest: payload}
	in.take(uint64(len(Record{}.Content)))
	for range numbers {
		in.number()
	}
	id = string(in.sized())
	return id, !in.short
}

// fields reads a payload. Past its end it returns zeros, and sets short.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) number() uint64 {
	number, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.short = true
		return 0
	}
	f.rest = f.rest[size:]
	return number
}

func (f *fields) take(size uint64) (taken []byte) {
	if size > uint64(len(f.rest)) {
		f.short = true
		return nil
	}
	taken, f.rest = f.rest[:size:size], f.rest[size:]
	return taken
}

func (f *fields) sized() []byte { return f.take(f.number()) }
