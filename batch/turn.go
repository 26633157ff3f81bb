package batch

import (
	"container/list"
	"slices"
	"time"
)

// maxDeferredBytes bounds the items that let untried ones go first.
const maxDeferredBytes = 16 << 20

// turn is an item's place in the order of sending.
type turn struct {
	// position counts the items of the input from 1.
	position int
	// claimed says that this run has set out to send the item, and counted it against MaxItems.
	claimed bool
	// wasDeferred says that it has let untried items go first.
	wasDeferred bool
	link
	amendment
	// spare is its place among the items that were left to other workers.
	spare *list.Element
}

// turns are the items that a run has read, and has neither packed nor concluded.
type turns struct {
	// due holds those whose wait is over.
	due []*entry
	// deferred holds those that a server turned away before. They go last, so
	// that a few which always fail cannot stop the job before the others are tried.
	deferred      []*entry
	deferredBytes int
	// taken counts the items that the run has set out to send.
	taken int
}

func (r *run) offer(item Item, position int) error {
	e, err := r.lookUp(item, position)
	if err == nil {
		err = r.decide(e)
	}
	if err != nil {
		return err
	}
	if e.position = position; !r.spent() {
		r.order.enter(e, r.lanesOf(e))
	}
	r.consider(e)
	return nil
}

// spent says that the run takes no more items.
func (r *run) spent() bool {
	return r.ctx.Err() != nil || r.config.MaxItems != 0 && r.taken >= r.config.MaxItems
}

// consider concludes an item, packs it, or lets it wait for its turn.
func (r *run) consider(e *entry) {
	if e.amended {
		if r.amend(e); e.Flaw != "" {
			r.countRejected()
		}
	}
	if e.plan == force && r.parking.met[e.state.Worker] {
		e.plan = leave // or each worker would resend it in its turn
	}
	switch {
	case r.isHeld(e) && r.spent():
		r.finish(e)
	case r.isHeld(e):
		r.parking.park(e)
	case r.order.holds(e, r.packer):
	case e.plan == leave:
		r.finish(e)
	case e.blocker != "" && !rejoins(e):
		e.state.Reason = waitsFor(e.blocker)
		r.finish(e)
	case !e.claimed && !r.spent() && (r.deferIfTried(e) || r.parkIfOthers(e)):
	default:
		r.admit(e)
	}
}

func (r *run) deferIfTried(e *entry) bool {
	if e.plan != send || e.state.Status == 0 || e.state.Resolved || e.changed() || e.wasDeferred || r.deferredBytes > maxDeferredBytes {
		return false
	}
	e.wasDeferred = true
	r.deferred, r.deferredBytes = append(r.deferred, e), r.deferredBytes+weight(e)
	return true
}

func (r *run) admit(e *entry) {
	more, room := r.packer.commitsTo(e)
	if e.claimed {
		more = 0
	}
	switch {
	case !room, r.config.MaxItems != 0 && r.taken+more > r.config.MaxItems:
		r.finish(e)
	case r.ctx.Err() != nil:
		r.cutShort = true
		r.finish(e)
	default:
		r.taken, e.claimed = r.taken+more, true
		r.packer.add(e)
		r.due = r.order.wakeFollowers(e, r.due)
	}
}

// takeNextTurn considers again an item whose wait is over, if there is one.
func (r *run) takeNextTurn() bool {
	if len(r.due) == 0 {
		return false
	}
	e := r.due[0]
	r.due[0], r.due = nil, r.due[1:]
	r.refresh(e)
	if err := r.decide(e); err != nil { // another worker has other content under this id
		e.plan = leave
		r.halt(err)
	}
	r.consider(e)
	return true
}

// useSlack finds work for a run that has no item to read, and says whether it
// found any. Packs leave unfilled once they have waited for linger.
func (r *run) useSlack(linger time.Duration) bool {
	switch {
	case r.window.full() && r.ctx.Err() == nil:
		return false
	case r.takeSpare():
	case len(r.deferred) > 0:
		// Those tried least go first, so that every rerun reaches some others.
		slices.SortStableFunc(r.deferred, func(a, b *entry) int { return a.state.Attempts - b.state.Attempts })
		r.due, r.deferred, r.deferredBytes = append(r.due, r.deferred...), nil, 0
	case r.packer.closeOlderThan(linger):
	case len(r.flights) == 0:
		r.releaseForbidden()
		return len(r.due) > 0
	default:
		return false
	}
	return true
}

// concludeStranded ends the items whose unknown packs the input did not complete, and says whether there were any.
func (r *run) concludeStranded() bool {
	stranded := r.packer.stranded()
	for _, e := range stranded {
		if r.refresh(e) {
			r.due = append(r.due, e)
			continue
		}
		if r.ctx.Err() == nil {
			e.plan, e.state.Reason = leave, "its pack cannot be sent again as it was, because a member is missing or has changed"
		}
		r.finish(e)
	}
	return len(stranded) > 0
}

// conclude ends an item that a request has carried.
func (r *run) conclude(e *entry) {
	_ = r.decide(e) // a conflict would have kept the item from starting
	r.finish(e)
}

func (r *run) finish(e *entry) {
	r.emit(e.result())
	r.due = r.order.leave(e, r.due)
}
