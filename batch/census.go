package batch

import (
	"context"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// census is what only a pass over the whole input can tell.
type census struct {
	items int
	// moved holds the places of the records whose items have left the input, or come back to it.
	moved []int64
	// broken holds the keys of the unknown packs that the input can no longer rebuild.
	broken map[string]bool
}

func (c *census) note(record *journal.Record, present, changed bool) {
	if record.Absent == present {
		c.moved = append(c.moved, record.At)
	}
	if pack := filingOf(record).pack; pack != "" && (!present || changed) {
		if c.broken == nil {
			c.broken = map[string]bool{}
		}
		c.broken[pack] = true
	}
}

// storeAtOnce bounds the records in one write, when no request ties them together.
const storeAtOnce = 1000

// begin starts a run in the journal, and stores the census so that an onlooker counts as a Review would.
func (j *Job) begin(_ context.Context) error {
	moved, items := j.census.moved, j.census.items
	j.census.moved, j.census.items = nil, 0
	if err := j.journal.Begin(j.identity, journal.Note{Items: items}); err != nil {
		return err
	}
	for places := range slices.Chunk(moved, storeAtOnce) {
		if err := j.flipAbsent(places); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) flipAbsent(places []int64) error {
	var records []*journal.Record
	var filed []filing
	held := 0
	for i, at := range places {
		record, err := j.journal.Get(at)
		if err != nil {
			return err
		}
		record.Absent = !record.Absent
		records, filed, held = append(records, &record), append(filed, filingOf(&record)), held+len(record.Body)
		if i < len(places)-1 && held < maxAnswer {
			continue
		}
		if err := j.journal.Settle(records...); err != nil {
			return err
		}
		for n, record := range records {
			if err := j.refile(&filed[n], record); err != nil {
				return err
			}
		}
		records, filed, held = nil, nil, 0
	}
	return nil
}
