package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// A worker appends its writes to the shared log without asking anybody. Whether
// one counts depends only on the log before it, so every reader comes to the
// same verdict: of two writes that replace the same record, the first counts.

// proposal is the kind of a write in the shared log.
type proposal byte

const (
	// proposeJob counts if exactly `before` Jobs have counted.
	proposeJob proposal = iota + 1
	proposeNote
	// proposeRecords counts if each record replaces its item's latest.
	proposeRecords
	// proposeIntent also needs fewer than `before` intents to have counted, and its worker to hold the latest Pact.
	proposeIntent
)

// newEntry begins an entry of the shared log. A worker numbers its entries, so that one that it appends twice counts once.
func newEntry(worker, serial uint64) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(nil, worker), serial)
}

func (w *write) proposal() proposal {
	switch {
	case w.kind == jobFrame:
		return proposeJob
	case w.kind == noteFrame:
		return proposeNote
	case w.intent:
		return proposeIntent
	}
	return proposeRecords
}

func (w *write) appendTo(entry []byte) []byte {
	entry = binary.AppendUvarint(binary.AppendUvarint(entry, uint64(w.proposal())), uint64(max(0, w.before)))
	if w.payload != nil {
		return appendSized(binary.AppendUvarint(entry, 1), w.payload)
	}
	entry = binary.AppendUvarint(entry, uint64(len(w.records)))
	var payload []byte
	for _, record := range w.records {
		payload = record.appendTo(payload[:0])
		entry = appendSized(entry, payload)
	}
	return entry
}

// mirror is the writes of a shared log that count, in a temporary file. Every
// mirror of one log has the same records at the same places.
type mirror struct {
	contents
	scratch *scratch.File
	latest  *index.Index
	pending frames
	// entries and jobs count what has been taken in.
	entries, jobs int64
	serials       map[uint64]uint64
	pacts         map[uint64][]byte
}

func newMirror() (*mirror, error) {
	file, err := scratch.NewFile("")
	if err != nil {
		return nil, err
	}
	latest, err := index.New("")
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	m := &mirror{scratch: file, latest: latest, serials: map[uint64]uint64{}, pacts: map[uint64][]byte{}}
	m.file, m.written, m.replaced = file.File, start, places{}
	return m, nil
}

func (m *mirror) close() error { return errors.Join(m.latest.Close(), m.scratch.Close()) }

// verdict is what became of one write: the places of its records, or why it does not count.
type verdict struct {
	places []int64
	err    error
}

// takeEntry applies the log's next entry. It has no verdicts for one that it has met before.
func (m *mirror) takeEntry(entry []byte) (worker uint64, verdicts []verdict, err error) {
	in := fields{rest: entry}
	worker, serial := in.number(), in.number()
	if m.entries++; serial <= m.serials[worker] {
		return worker, nil, nil
	}
	m.serials[worker] = serial
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending.reset(m.written)
	for len(in.rest) > 0 {
		kind, before, count := proposal(in.number()), int64(in.number()), in.number()
		var payloads [][]byte
		for ; count > 0 && !in.short; count-- {
			payloads = append(payloads, in.sized())
		}
		if in.short || kind < proposeJob || kind > proposeIntent || kind <= proposeNote && len(payloads) != 1 {
			return 0, nil, damage(errMalformed)
		}
		v, err := m.judge(worker, kind, before, payloads)
		if err != nil {
			return 0, nil, err
		}
		verdicts = append(verdicts, v)
	}
	if _, err := m.file.WriteAt(m.pending.bytes, m.pending.from.end); err != nil {
		return 0, nil, err
	}
	m.written = m.pending.to
	return worker, verdicts, nil
}

func (m *mirror) judge(worker uint64, kind proposal, before int64, payloads [][]byte) (verdict, error) {
	switch {
	case kind == proposeNote:
		m.Note = Note{}
		return verdict{}, asDamage(json.Unmarshal(payloads[0], &m.Note))
	case kind == proposeJob && before == m.jobs:
		m.Job = Job{}
		err := json.Unmarshal(payloads[0], &m.Job)
		m.jobs, m.pacts[worker] = m.jobs+1, m.Job.Pact
		return verdict{}, asDamage(err)
	case kind == proposeIntent && !bytes.Equal(m.pacts[worker], m.Job.Pact):
		return verdict{err: ErrOtherWork}, nil
	case kind == proposeJob, kind == proposeIntent && m.intents >= before:
		return verdict{err: ErrTaken}, nil
	}
	v, err := m.replace(payloads)
	if kind == proposeIntent && v.err == nil {
		m.intents++
	}
	return v, err
}

// replace stores records if each replaces its item's latest. Nearly all do, so it moves the index on as it checks.
func (m *mirror) replace(payloads [][]byte) (verdict, error) {
	v, at := verdict{places: make([]int64, 0, len(payloads))}, m.pending.to.end
	for i, payload := range payloads {
		moved, err := m.move(payload, replacedBy(payload), at)
		if err != nil || !moved {
			for n := i - 1; n >= 0 && err == nil; n-- {
				_, err = m.move(payloads[n], v.places[n], replacedBy(payloads[n]))
			}
			return verdict{err: ErrTaken}, err
		}
		v.places, at = append(v.places, at), at+int64(frameHead+len(payload)+frameTail)
	}
	for _, payload := range payloads {
		m.pending.addBytes(recordFrame, payload)
		m.replaced.add(replacedBy(payload))
	}
	return v, nil
}

// move changes the place of an item's latest record, if that is where it is.
func (m *mirror) move(payload []byte, from, to int64) (moved bool, err error) {
	id, ok := idOf(payload)
	if !ok {
		return false, damage(errMalformed)
	}
	err = m.latest.Update(id, func(latest index.Entry) index.Entry {
		if moved = latest.At == from; moved {
			latest.At = to
		}
		return latest
	})
	return moved, err
}

func asDamage(flaw error) error {
	if flaw == nil {
		return nil
	}
	return damage(flaw)
}
