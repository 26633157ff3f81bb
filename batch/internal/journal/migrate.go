package journal

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/evenpace-go/evenpace/batch/internal/journal/format1"
)

// A journal of format 1 is converted into a draft beside it, and the draft is
// renamed over it only once it is whole and synced. So a kill at any moment
// leaves one whole journal at the path, in one format or the other.

func (j *Journal) convertIfOld() (err error) {
	if !format1.Is(j.file) {
		return nil
	}
	j.old, j.file = j.file, nil
	// The old file's lock also covers this name, so a draft found there is a leftover.
	j.draft = filepath.Join(filepath.Dir(j.path), "."+filepath.Base(j.path)+".evenpace")
	if j.file, err = openLocked(j.draft, os.O_RDWR|os.O_CREATE|os.O_TRUNC); err != nil {
		return err
	}
	return convert(j.old, j.file)
}

func (j *Journal) replaceOld() (err error) {
	if j.draft == "" {
		return nil
	}
	if err := j.file.Sync(); err != nil {
		return err
	}
	if !renamesOpenFiles {
		// If another run opens the old file meanwhile, the rename fails.
		if err := errors.Join(j.file.Close(), j.old.Close()); err != nil {
			return err
		}
	}
	if err := os.Rename(j.draft, j.path); err != nil {
		return err
	}
	if j.draft = ""; renamesOpenFiles {
		return nil
	}
	if j.file, err = openLocked(j.path, os.O_RDWR); err != nil {
		return err
	}
	if header, err := readHeader(j.file); err != nil || header != j.written {
		return errors.Join(ErrLocked, err)
	}
	return nil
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
	encoded, err := json.Marshal(Job(job))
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
