package journal

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/evenpace-go/evenpace/batch/internal/journal/format1"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// A journal of format 1 is converted into a draft beside it, and the draft is
// renamed over it only once it is whole and synced. So a kill at any moment
// leaves one whole journal at the path, in one format or the other.

func (j *lockedFile) convertIfOld() (err error) {
	if !format1.Is(j.file) {
		return nil
	}
	old := j.file
	if j.draft, err = scratch.NewDraft(j.path); err != nil {
		return err
	}
	defer old.Close()
	j.file = j.draft.File
	// A lock on the file itself must be held before the file has the journal's name.
	if !locksBeside {
		if err := j.lock(j.draft.Name()); err != nil {
			return err
		}
	}
	return convert(old, j.file)
}

func (j *lockedFile) replaceOld() (err error) {
	if j.draft == nil {
		return nil
	}
	if err := j.draft.Sync(); err != nil {
		return err
	}
	if err := j.draft.Commit(); err != nil {
		return err
	}
	j.draft = nil
	j.file, err = os.OpenFile(j.path, os.O_RDWR, 0)
	return err
}

// convert writes, to an empty file, all that a journal of format 1 holds.
func convert(old, converted *os.File) error {
	const chunk = 1 << 20
	var out frames
	out.reset(start)
	flush := func() error {
		_, err := converted.WriteAt(out.bytes, out.from.end)
		out.reset(out.to)
		return err
	}
	job, err := format1.Read(old, func(stored format1.Record) error {
		record := fromFormat1(stored)
		if out.add(recordFrame, record.appendTo); len(out.bytes) < chunk {
			return nil
		}
		return flush()
	})
	if _, flawed := errors.AsType[format1.Flaw](err); flawed {
		return damage(err)
	} else if err != nil {
		return err
	}
	encoded, err := json.Marshal(Job{Name: job.Name, Origin: job.Origin, Target: job.Target})
	if err != nil {
		return err
	}
	out.addBytes(jobFrame, encoded)
	out.commit()
	if err := flush(); err != nil {
		return err
	}
	_, err = converted.WriteAt(out.to.header(), 0)
	return err
}

var format1Outcomes = map[string]Outcome{"not_sent": NotSent, "unknown": Unknown, "rejected": Rejected, "done": Done}

func fromFormat1(r format1.Record) Record {
	return Record{
		ID: r.ID, Derived: r.Derived, Content: [16]byte(r.Content), Outcome: format1Outcomes[r.Outcome],
		Attempts: r.Attempts, Key: r.Key, Doubted: r.Doubted, Edited: r.Edited,
		Status: r.Status, Body: r.Body, Truncated: r.Truncated, Reason: r.Reason,
	}
}
