package batch

import (
	"maps"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// A 402 or 403 may be about one item or about the whole account, and a rerun skips a
// rejected item. So the item is stored as not sent, and its result is held until
// the success of a later request shows that the account is in order.

// maxHeldForbidden bounds the bytes of the items that wait for that.
const maxHeldForbidden = 16 << 20

type forbidden struct {
	// held has the items of each scope, and lastApplied when its latest success left.
	held        map[string][]forbiddenItem
	lastApplied map[string]time.Time
	heldBytes   int
}

type forbiddenItem struct {
	*entry
	left, answered time.Time
}

func (r *run) holdForbidden(e *entry, left time.Time) (held bool) {
	if e.state.Outcome != journal.NotSent || r.ctx.Err() != nil || r.forbidden.heldBytes > maxHeldForbidden {
		return false
	}
	if r.forbidden.held == nil {
		r.forbidden = forbidden{held: map[string][]forbiddenItem{}, lastApplied: map[string]time.Time{}}
	}
	r.forbidden.held[e.Scope] = append(r.forbidden.held[e.Scope], forbiddenItem{e, left, time.Now()})
	r.forbidden.heldBytes += weight(e)
	return true
}

// blameForbidden rejects the items whose 403 came before a request left that has now been applied.
func (r *run) blameForbidden(scope string, left time.Time) {
	held := r.forbidden.held[scope]
	if len(held) == 0 {
		return
	}
	for ; len(held) > 0 && held[0].answered.Before(left); held = held[1:] {
		r.endForbidden(held[0].entry, true)
	}
	if r.forbidden.held[scope] = held; left.After(r.forbidden.lastApplied[scope]) {
		r.forbidden.lastApplied[scope] = left
	}
}

// releaseForbidden ends the items that are still held, when no other answer is
// to come. Unless the job was stopped, a success that left after the item will do.
func (r *run) releaseForbidden() {
	all := r.forbidden
	for _, scope := range slices.Sorted(maps.Keys(all.held)) {
		for _, item := range all.held[scope] {
			r.endForbidden(item.entry, r.ctx.Err() == nil && !all.lastApplied[scope].Before(item.left))
		}
	}
	r.forbidden = forbidden{}
}

func (r *run) endForbidden(e *entry, atFault bool) {
	if r.forbidden.heldBytes -= weight(e); atFault {
		e.state.Outcome = journal.Rejected
		r.amend(e)
	}
	r.end(e, true, false)
}
