package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
)

const (
	maxGroup = 1024
	// rescuedBody is how much of a response is kept once the disk is full.
	rescuedBody = 512
)

// write is records, or one frame of another kind, that count only together.
type write struct {
	records []*Record
	// intent says that requests wait for this write, and will need room for their answers.
	intent  bool
	kind    kind
	payload []byte
	done    chan error
}

// Begin prepares for writing. It must come first, and no write may be in progress.
func (j *Journal) Begin(job Job, note Note) error {
	err := j.replaceOld()
	if err == nil {
		err = j.prepare()
	}
	if j.log.failure = writeError(err); err != nil {
		return j.log.failure
	}
	j.Job, j.Note = job, note
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	if err := j.submit(&write{kind: jobFrame, payload: encoded}); err != nil {
		return err
	}
	return j.Tell(note)
}

// Tell replaces the note.
func (j *Journal) Tell(note Note) error {
	encoded, err := json.Marshal(note)
	if err != nil {
		return err
	}
	return j.submit(&write{kind: noteFrame, payload: encoded})
}

// Intend stores, all or none, the records of a request that is about to leave,
// and returns once they are on disk. After one write has failed, it always fails.
func (j *Journal) Intend(records ...*Record) error {
	return j.submit(&write{records: records, intent: true})
}

// Settle stores records, all or none, and returns once they are on disk. On a
// full disk it draws on the reserve, and may shorten their bodies.
func (j *Journal) Settle(records ...*Record) error {
	return j.submit(&write{records: records})
}

func (j *Journal) submit(w *write) error {
	w.done = make(chan error, 1)
	j.writes <- w
	return <-w.done
}

// commitLoop commits together whatever arrived during the last commit. It sets
// no timer, so a lone write waits for nothing.
func (j *Journal) commitLoop() {
	defer close(j.stopped)
	for first := range j.writes {
		runtime.Gosched() // writers that are ready to run join this group
		group := []*write{first}
		for len(group) < maxGroup && len(j.writes) > 0 {
			group = append(group, <-j.writes)
		}
		if j.log.failure == nil {
			j.log.failure = j.commit(group, true)
		}
		for _, w := range group {
			w.done <- j.conclude(w)
		}
	}
}

// conclude rescues an answer that could not be written with its group.
func (j *Journal) conclude(w *write) error {
	if j.log.failure == nil || w.intent || w.records == nil || !j.log.ready {
		return j.log.failure
	}
	// Every request in flight has room for one body. A pack's rows share it.
	room := rescuedBody
	for _, record := range w.records {
		if len(record.Body) > room {
			record.Body, record.Truncated = record.Body[:room], true
		}
		room -= len(record.Body)
	}
	return j.commit([]*write{w}, false)
}

func (j *Journal) commit(group []*write, keepReserve bool) error {
	log := &j.log
	log.pending.reset(j.written)
	log.placed = log.placed[:0]
	owed := log.owed
	for _, w := range group {
		if w.records == nil {
			log.pending.addBytes(w.kind, w.payload)
		}
		for _, record := range w.records {
			at := log.pending.add(recordFrame, record.appendTo)
			if log.pending.to.end-at > maxPayload {
				return writeError(errors.New("a record is too large"))
			}
			log.placed = append(log.placed, at)
		}
		if w.intent {
			owed += roomFor(w.records)
		} else {
			owed = max(0, owed-roomFor(w.records))
		}
	}
	log.pending.commit()
	reserve := int64(0)
	if keepReserve {
		reserve = leastReserve + min(owed, mostOwed)
	}
	if err := j.append(reserve); err != nil {
		return writeError(err)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.written, log.owed = log.pending.to, owed
	placed := log.placed
	for _, w := range group {
		for _, record := range w.records {
			j.replaced.add(record.At)
			record.At, placed = placed[0], placed[1:]
		}
	}
	return nil
}

// roomFor is enough to store the answer to a request for these records.
func roomFor(records []*Record) (room int64) {
	// A record's numbers and digest, and a reason of the usual length.
	const fixed = 200
	for _, record := range records {
		room += int64(fixed + len(record.ID) + len(record.Key))
	}
	return room + rescuedBody*int64(min(len(records), 1))
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the journal: %w", err)
}
