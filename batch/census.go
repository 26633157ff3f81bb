package batch

import (
	"context"
	"errors"

	"github.com/evenpace-go/evenpace/batch/internal/identity"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// census is what only a pass over the whole input can tell.
type census struct {
	input identity.Input
	// harmful says that it has a write that would do harm twice, and flawed counts the items that make no request.
	harmful bool
	flawed  int
	// moved holds the places of the records whose items have left the input, or come back to it.
	moved []int64
	// broken holds the keys of the unknown packs that the input can no longer rebuild.
	broken map[string]bool
	// overtaken holds, by URL, the line of the last done item that follows one which is not.
	overtaken map[string]int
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

// begin starts a run in the journal, and stores the census so that an onlooker counts as a Review would.
func (j *Job) begin(ctx context.Context) error {
	found := j.census
	j.census = census{broken: found.broken, overtaken: found.overtaken}
	if err := j.sign(ctx, found.input); err != nil {
		return err
	}
	if found.harmful && j.stored == 0 {
		if err := j.checkTwins(found.input); err != nil {
			return err
		}
	}
	flip := func(record *journal.Record) { record.Absent = !record.Absent }
	err := rewrite(j.journal, found.moved, flip, j.refile)
	if errors.Is(err, journal.ErrTaken) {
		return nil // another worker has the same input, and does the same
	}
	return err
}

const (
	// rewrittenAtOnce bounds the bytes of one write, when no request ties its records together.
	rewrittenAtOnce = 16 << 20
	// recordOverhead is about what a record takes in memory, besides its body.
	recordOverhead = 500
)

// rewrite changes the records at some places. It tells stored of each, and of how it was filed before.
func rewrite(w journal.Writer, places []int64, change func(*journal.Record), stored func(*filing, *journal.Record) error) error {
	var records []*journal.Record
	var filed []filing
	held := 0
	for i, at := range places {
		record, err := w.Get(at)
		if err != nil {
			return err
		}
		records, filed, held = append(records, &record), append(filed, filingOf(&record)), held+len(record.Body)+recordOverhead
		if change(&record); i < len(places)-1 && held < rewrittenAtOnce {
			continue
		}
		if err := w.Settle(records...); err != nil {
			return err
		}
		for n, record := range records {
			if err := stored(&filed[n], record); err != nil {
				return err
			}
		}
		records, filed, held = nil, nil, 0
	}
	return nil
}
