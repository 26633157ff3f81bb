package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
)

func damage(cause error) error { return fmt.Errorf("%w: %w", ErrDamaged, cause) }

// contents reads a journal that has been checked from end to end.
type contents struct {
	// Job is zero until a run has begun.
	Job  Job
	Note Note

	file *os.File
	// ahead is the part of the log at aheadAt. Records are mostly asked for in order.
	ahead   []byte
	aheadAt int64
	reading sync.Mutex

	mu       sync.Mutex
	written  mark
	replaced places
	intents  int64
}

// Head implements Reader.
func (c *contents) Head() (Job, Note) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Job, c.Note
}

// Crew implements Reader.
func (c *contents) Crew() Crew {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Crew{End: c.written.end, Intents: c.intents}
}

// places is a set of the places of records, as a sparse bitmap.
type places map[int64]uint64

// No two records begin within this many bytes, the size of one's digest.
const placeGrain = 16

func (p places) add(at int64) { p[at/placeGrain/64] |= 1 << (at / placeGrain % 64) }

func (p places) has(at int64) bool { return p[at/placeGrain/64]&(1<<(at/placeGrain%64)) != 0 }

// load checks the whole file. An empty one is a journal that no run has begun.
func (c *contents) load() error {
	c.written, c.replaced = start, places{}
	if info, err := c.file.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	promised, err := readHeader(c.file)
	if err != nil {
		return err
	}
	// Up to the header's mark everything was synced, so any flaw there is damage.
	if err := c.takeIn(promised); err != nil {
		return err
	}
	// The header is written after each commit and synced with the next, so a
	// crash can leave commits past it. A flaw there is a write that was cut short.
	last := promised
	_, err = scan(c.file, promised, math.MaxInt64, func(f frame, before mark) bool {
		if f.kind() == commitFrame {
			if !bytes.Equal(f.payload(), order.AppendUint32(nil, before.chain)) {
				return false
			}
			last = before.after(f)
		}
		return true
	})
	if err != nil && !errors.Is(err, errBadFrame) {
		return err
	}
	return c.takeIn(last)
}

// takeIn reads on to a mark, which the frames must add up to.
func (c *contents) takeIn(to mark) error {
	var flaw error
	reached, err := scan(c.file, c.written, to.end, func(f frame, before mark) bool {
		switch f.kind() {
		case jobFrame:
			c.Job = Job{}
			flaw = json.Unmarshal(f.payload(), &c.Job)
		case noteFrame:
			c.Note = Note{}
			flaw = json.Unmarshal(f.payload(), &c.Note)
		case recordFrame:
			if old := replacedBy(f.payload()); old < 0 || old >= before.end {
				flaw = errMalformed
			} else {
				c.replaced.add(old)
			}
		}
		return flaw == nil
	})
	switch {
	case flaw != nil:
		return damage(flaw)
	case errors.Is(err, errBadFrame):
		return damage(fmt.Errorf("the record at byte %d fails its check, or is missing", reached.end))
	case err != nil:
		return err
	case reached != to:
		return damage(errors.New("its records do not add up to the check in its header"))
	}
	c.written = to
	return nil
}

// Get implements Reader.
func (c *contents) Get(at int64) (Record, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	f := c.frameAhead(at)
	if f == nil {
		if err := c.readAhead(at); err != nil {
			return Record{}, readError(err)
		}
		f = c.frameAhead(at)
	}
	if f == nil { // it is longer than what was read
		var err error
		if f, err = readFrame(io.NewSectionReader(c.file, at, maxPayload+frameHead+frameTail), nil); err != nil {
			return Record{}, readError(err)
		}
	}
	record, err := decodeRecord(f.payload(), at)
	return record, readError(err)
}

// frameAhead returns a copy of the frame at a place, if all of it has been read and is sound.
func (c *contents) frameAhead(at int64) frame {
	offset := at - c.aheadAt
	if offset < 0 || offset+frameHead > int64(len(c.ahead)) {
		return nil
	}
	rest := c.ahead[offset:]
	size := int64(order.Uint32(rest)) + frameHead + frameTail
	if size > int64(len(rest)) || !intact(rest[:size]) {
		return nil
	}
	return bytes.Clone(rest[:size])
}

func (c *contents) readAhead(at int64) error {
	const size = 4 << 10
	c.mu.Lock()
	logged := min(size, max(0, c.written.end-at)) // what lies past the log will change
	c.mu.Unlock()
	c.ahead = slices.Grow(c.ahead[:0], size)[:logged]
	read, err := c.file.ReadAt(c.ahead, at)
	c.ahead, c.aheadAt = c.ahead[:read], at
	return err
}

// Records implements Reader.
func (c *contents) Records() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		c.mu.Lock()
		end, replaced := c.written.end, c.replaced
		c.mu.Unlock()
		c.eachRecord(start.end, end, replaced, func(change Change, err error) bool { return yield(change.Record, err) })
	}
}

// Changes implements Reader.
func (c *contents) Changes(from, to int64) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) { c.eachRecord(max(from, start.end), to, nil, yield) }
}

func (c *contents) eachRecord(from, to int64, skip places, yield func(Change, error) bool) {
	_, err := scan(c.file, mark{end: from}, to, func(f frame, before mark) bool {
		if f.kind() != recordFrame || skip.has(before.end) {
			return true
		}
		record, err := decodeRecord(f.payload(), before.end)
		return yield(Change{record, replacedBy(f.payload())}, readError(err)) && err == nil
	})
	if err != nil {
		yield(Change{}, readError(err))
	}
}

func readError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, errBadFrame) || errors.Is(err, errMalformed) {
		err = damage(err)
	}
	return fmt.Errorf("cannot read the journal: %w", err)
}
