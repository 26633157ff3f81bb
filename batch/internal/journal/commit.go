package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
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
	intent bool
	// before is the count of intents from which this one is turned down.
	before  int64
	kind    kind
	payload []byte
	done    chan error
}

// Start implements Writer.
func (j *lockedFile) Start(_ context.Context, amend func(Job) (Job, error), note Note) error {
	job, err := amend(j.Job)
	if err != nil {
		return err
	}
	if err = j.replaceOld(); err == nil {
		err = j.prepare()
	}
	if j.log.failure = writeError(err); err != nil {
		return j.log.failure
	}
	if err := j.submit(&write{kind: jobFrame, payload: encodeHead(job)}); err != nil {
		return err
	}
	j.mu.Lock()
	j.Job = job
	j.mu.Unlock()
	return j.tell(note)
}

// encodeHead cannot fail, since the budgets were checked to be finite.
func encodeHead[T Job | Note](head T) []byte {
	encoded, _ := json.Marshal(head)
	return encoded
}

// Tell implements Writer. If the file cannot be written, the next request finds that out.
func (j *lockedFile) Tell(note Note) { _ = j.tell(note) }

func (j *lockedFile) tell(note Note) error {
	j.mu.Lock()
	j.Note = note
	j.mu.Unlock()
	return j.submit(&write{kind: noteFrame, payload: encodeHead(note)})
}

// Intend implements Writer. After one write has failed, it always fails.
func (j *lockedFile) Intend(before int64, records ...*Record) error {
	return j.submit(&write{records: records, intent: true, before: before})
}

// Settle implements Writer. On a full disk it draws on the reserve.
func (j *lockedFile) Settle(records ...*Record) error {
	return j.submit(&write{records: records})
}

func (j *lockedFile) submit(w *write) error {
	w.done = make(chan error, 1)
	j.writes <- w
	return <-w.done
}

// commitLoop commits together whatever arrived during the last commit. It sets
// no timer, so a lone write waits for nothing.
func (j *lockedFile) commitLoop() {
	defer close(j.stopped)
	for first := range j.writes {
		runtime.Gosched() // writers that are ready to run join this group
		group := []*write{first}
		for len(group) < maxGroup && len(j.writes) > 0 {
			group = append(group, <-j.writes)
		}
		if group = j.turnDownExcess(group); j.log.failure == nil && len(group) > 0 {
			j.log.failure = j.commit(group, true)
		}
		for _, w := range group {
			w.done <- j.conclude(w)
		}
	}
}

// turnDownExcess ends the intents that come after too many others, and returns the rest.
func (j *lockedFile) turnDownExcess(group []*write) []*write {
	intents := j.intents
	return slices.DeleteFunc(group, func(w *write) bool {
		if w.intent && intents >= w.before {
			w.done <- ErrTaken
			return true
		}
		if w.intent {
			intents++
		}
		return false
	})
}

// conclude rescues an answer that could not be written with its group.
func (j *lockedFile) conclude(w *write) error {
	if j.log.failure == nil || w.intent || w.records == nil || !j.log.ready {
		return j.log.failure
	}
	// Every request in flight has room for one body. A pack's rows share it.
	room := rescuedBody
	for _, record := range w.records {
		if len(record.Body) > room {
			record.Body, record.Truncated = record.Body[:room], true
		}
		record.Evidence, room = nil, room-len(record.Body)
	}
	return j.commit([]*write{w}, false)
}

func (j *lockedFile) commit(group []*write, keepReserve bool) error {
	log := &j.log
	log.pending.reset(j.written)
	log.placed = log.placed[:0]
	owed := log.owed
	for _, w := range group {
		if w.kind == jobFrame {
			log.jobAt = log.pending.to.end
		}
		if w.payload != nil {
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
		if w.intent {
			j.intents++
		}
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
