package journal

import (
	"encoding/json"
	"fmt"
	"runtime"

	bolt "go.etcd.io/bbolt"
)

const (
	maxGroup = 1024
	// rescuedBody is how much of a response is kept once the disk is full.
	rescuedBody = 512
)

type write struct {
	seq     uint64
	record  Record
	encoded []byte
	intent  bool
	done    chan error
}

// Intend stores the record of a request that is about to leave, and returns
// once it is on disk. After one write has failed, it always fails.
func (j *Journal) Intend(seq uint64, record Record) error {
	return j.submit(&write{seq: seq, record: record, intent: true})
}

// Settle stores what became of a request, and returns once it is on disk. On a
// full disk it draws on the reserve, and may shorten the body.
func (j *Journal) Settle(seq uint64, record Record) error {
	return j.submit(&write{seq: seq, record: record})
}

func (j *Journal) submit(w *write) (err error) {
	if w.encoded, err = json.Marshal(w.record); err != nil {
		return err
	}
	w.done = make(chan error, 1)
	j.writes <- w
	return <-w.done
}

// commitLoop commits together whatever arrived during the last commit. Unlike
// bbolt's Batch it sets no timer, so a lone write waits for nothing.
func (j *Journal) commitLoop() {
	defer close(j.stopped)
	for first := range j.writes {
		runtime.Gosched() // writers that are ready to run join this group
		group := []*write{first}
		for len(group) < maxGroup && len(j.writes) > 0 {
			group = append(group, <-j.writes)
		}
		if j.failure == nil {
			if j.failure = j.commit(group...); j.failure != nil {
				j.releaseReserve()
			}
		}
		for _, w := range group {
			w.done <- j.conclude(w)
		}
	}
}

func (j *Journal) commit(group ...*write) error {
	return writeError(j.db.Update(func(tx *bolt.Tx) error {
		items := tx.Bucket(itemsBucket)
		items.FillPercent = 0.7 // keys only grow, but a record grows too when it is settled
		for _, w := range group {
			if err := items.Put(seqKey(w.seq), w.encoded); err != nil {
				return err
			}
		}
		return nil
	}))
}

// releaseReserve frees pages inside the file, which no other program can take.
// If it fails, the writes that needed the room report that.
func (j *Journal) releaseReserve() {
	_ = j.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(reserveBucket) })
}

func (j *Journal) conclude(w *write) (err error) {
	if j.failure == nil || w.intent {
		return j.failure
	}
	if len(w.record.Body) > rescuedBody {
		w.record.Body, w.record.Truncated = w.record.Body[:rescuedBody], true
		if w.encoded, err = json.Marshal(w.record); err != nil {
			return err
		}
	}
	return j.commit(w)
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the journal: %w", err)
}
