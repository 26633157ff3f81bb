package batch

import (
	"errors"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// maxAmendBytes bounds the records that wait to share a sync.
const maxAmendBytes = 2 << 20

// amends are the items whose state was changed with no request, and has yet to be stored.
type amends struct {
	entries []*entry
	bytes   int
}

// amend stores an item's state before the run next waits or sends.
func (r *run) amend(e *entry) {
	e.amended = false
	if r.amends.entries, r.amends.bytes = append(r.amends.entries, e), r.amends.bytes+weight(e); r.amends.bytes > maxAmendBytes {
		r.storeAmends()
	}
}

func (r *run) storeAmends() {
	entries := r.amends.entries
	for r.amends = (amends{}); len(entries) > 0; {
		// An item that was amended twice is stored once.
		slices.SortFunc(entries, func(a, b *entry) int { return a.position - b.position })
		entries = slices.Compact(entries)
		records := make([]*journal.Record, len(entries))
		for i, e := range entries {
			records[i] = &e.state.Record
		}
		if err := r.journal.Settle(records...); !errors.Is(err, journal.ErrTaken) {
			for _, e := range entries {
				r.check(r.refile(&e.filed, &e.state.Record))
			}
			r.check(err)
			return
		}
		// Another worker came first to some of them, and its records stand.
		r.followCrew()
		before := len(entries)
		if entries = slices.DeleteFunc(entries, r.isStale); len(entries) == before {
			return
		}
	}
}
