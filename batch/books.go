package batch

import (
	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// books are what a job keeps track of outside the journal.
type books struct {
	// stored counts the items in the journal, and unknownIn those unknown in each pack, by its key.
	stored    int
	unknownIn map[string]int
}

// turn is an item's place in the order of sending.
type turn struct{}

// readBooks files every record of the journal, and shows it to each.
func (j *Job) readBooks(each func(*journal.Record)) error {
	j.unknownIn = map[string]int{}
	for record, err := range j.journal.Records() {
		if err == nil {
			err = j.refile(&filing{}, &record)
		}
		if err != nil {
			return err
		}
		each(&record)
	}
	return nil
}

// filing is the part of a record that the job keeps track of outside the journal.
type filing struct {
	at int64
	// pack is the key of the pack in which the item is unknown, if it is.
	pack string
}

func filingOf(record *journal.Record) filing {
	if record.Outcome == journal.Unknown && record.Pack.Size > 0 {
		return filing{record.At, record.Key}
	}
	return filing{at: record.At}
}

// refile brings the job's books up to date with a record that may have been stored anew.
func (j *Job) refile(filed *filing, record *journal.Record) error {
	before, after := *filed, filingOf(record)
	if *filed = after; after.at == before.at {
		return nil
	}
	if before.at == 0 {
		j.stored++
	}
	if before.pack != "" {
		if j.unknownIn[before.pack]--; j.unknownIn[before.pack] == 0 {
			delete(j.unknownIn, before.pack)
		}
	}
	if after.pack != "" {
		j.unknownIn[after.pack]++
	}
	return j.index.Update(itemName(record.ID), func(stored index.Entry) index.Entry {
		stored.At = after.at
		return stored
	})
}
