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
	// heldBy counts the items that each worker has in flight.
	heldBy map[uint64]int
	// crew describes the journal as far as the books have followed it.
	crew journal.Crew
	tab  *tab
}

// readBooks files every record of the journal, and shows it to each.
func (j *Job) readBooks(each func(*journal.Record)) error {
	j.unknownIn, j.heldBy, j.crew = map[string]int{}, map[uint64]int{}, j.journal.Crew()
	j.tab = newTab(j.journal, j.config.Budgets, j.paced.KeysHonored(), j.rulesDigest())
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

// catchUp files what other workers have stored. If changed is not nil, it is told each record's id.
func (j *Job) catchUp(changed func(id string)) error {
	from := j.crew.End
	if j.crew = j.journal.Crew(); !j.crew.Shared || j.crew.End == from {
		return nil
	}
	for change, err := range j.journal.Changes(from, j.crew.End) {
		if err == nil {
			err = j.refile(&filing{}, &change.Record)
		}
		if err != nil {
			return err
		}
		if changed != nil {
			changed(change.ID)
		}
	}
	return nil
}

// recordOf returns an item's latest record that the books know of.
func (j *Job) recordOf(id string) (record journal.Record, found bool, err error) {
	filed, err := j.index.Get(itemName(id))
	if err == nil && filed.At != 0 {
		record, err = j.journal.Get(filed.At)
	}
	return record, record.At != 0, err
}

// isStale says whether another worker has replaced the record that an item has.
func (j *Job) isStale(e *entry) bool {
	filed, err := j.index.Get(itemName(e.ID))
	return err != nil || filed.At > e.state.At
}

// filing is the part of a record that the job keeps track of outside the journal.
type filing struct {
	at int64
	// pack is the key of the pack in which the item is unknown, if it is.
	pack string
	// holder is the worker that has it in flight, if one has.
	holder uint64
}

func filingOf(record *journal.Record) filing {
	f := filing{at: record.At}
	if record.Outcome == journal.Unknown && record.Pack.Size > 0 {
		f.pack = record.Key
	}
	if record.Held {
		f.holder = record.Worker
	}
	return f
}

// refile brings the books up to date with a record, unless they have a later
// one. filed is what the caller last knew of the item, which spares a read.
func (j *Job) refile(filed *filing, record *journal.Record) error {
	before, after := *filed, filingOf(record)
	if *filed = after; after.at == before.at {
		return nil
	}
	var last int64
	if err := j.index.Update(itemName(record.ID), func(stored index.Entry) index.Entry {
		last, stored.At = stored.At, max(stored.At, after.at)
		return stored
	}); err != nil || last >= after.at {
		return err
	}
	if last == 0 {
		j.stored++
	} else if last != before.at {
		replaced, err := j.journal.Get(last)
		if err != nil {
			return err
		}
		before = filingOf(&replaced)
	}
	recount(j.unknownIn, before.pack, after.pack)
	recount(j.heldBy, before.holder, after.holder)
	return nil
}

// recount moves one from a key to another. The zero key is not counted.
func recount[Key comparable](counts map[Key]int, from, to Key) {
	var none Key
	if from != none {
		if counts[from]--; counts[from] == 0 {
			delete(counts, from)
		}
	}
	if to != none {
		counts[to]++
	}
}
