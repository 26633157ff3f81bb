package batch

import (
	"container/list"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Every worker reads every item, and the journal lets only one of them send it.
// So that they seldom compete, they deal the input out in stripes. A worker parks
// the items of the others' stripes until it hears how they ended, and takes them
// itself when it has nothing else to do.

const (
	crewCheckEvery = 50 * time.Millisecond
	// maxSpareBytes bounds the items left to others. Past it they are lagging, and this worker takes every item.
	maxSpareBytes = 16 << 20
)

// parking is the items that wait for other workers.
type parking struct {
	byID map[string]*entry
	// spare lists those that nobody has taken yet, oldest first.
	spare      list.List
	spareBytes int
	// met holds every worker that has been at work beside this run.
	met map[uint64]bool
}

func (p *parking) park(e *entry) {
	if p.byID == nil {
		p.byID = map[string]*entry{}
	}
	p.byID[e.ID] = e
}

func (p *parking) unpark(e *entry) *entry {
	delete(p.byID, e.ID)
	if e.spare != nil {
		p.spare.Remove(e.spare)
		e.spare, p.spareBytes = nil, p.spareBytes-weight(e)
	}
	return e
}

// isHeld says whether another worker, whose lease holds, has an item in flight.
func (r *run) isHeld(e *entry) bool { return e.state.Held && r.crew.Has(e.state.Worker) }

func (r *run) parkIfOthers(e *entry) bool {
	others := r.crew.Others
	if len(others) == 0 || rejoins(e) || r.parking.spareBytes > maxSpareBytes {
		return false
	}
	stripe := e.position - 1
	if len(e.lanes) > 0 { // a lane is quickest on one worker
		stripe = int(crc32.ChecksumIEEE([]byte(e.lanes[0].order+e.lanes[0].url)) >> 1)
	} else if r.config.Pack != nil {
		stripe /= r.config.Pack.Items
	}
	if rank, _ := slices.BinarySearch(others, r.crew.Self); stripe%(len(others)+1) == rank {
		return false
	}
	r.parking.park(e)
	e.spare, r.parking.spareBytes = r.parking.spare.PushBack(e), r.parking.spareBytes+weight(e)
	return true
}

// takeSpare takes the newest item that was left to others, since they begin with the oldest.
func (r *run) takeSpare() bool {
	newest := r.parking.spare.Back()
	if newest != nil {
		r.admit(r.parking.unpark(newest.Value.(*entry)))
	}
	return newest != nil
}

// followCrew wakes the parked items that others have changed, and all of them if a worker has come or gone.
func (r *run) followCrew() {
	if r.polls == nil {
		return
	}
	p, before := &r.parking, r.crew.Others
	r.check(r.catchUp(func(id string) {
		if e := p.byID[id]; e != nil {
			r.due = append(r.due, p.unpark(e))
		}
	}))
	if p.met != nil && slices.Equal(before, r.crew.Others) && (len(p.byID) == 0 || !r.spent()) {
		return
	}
	if p.met == nil {
		p.met = map[uint64]bool{}
	}
	for _, worker := range r.crew.Others {
		p.met[worker] = true
	}
	for _, e := range slices.SortedFunc(maps.Values(p.byID), func(a, b *entry) int { return a.position - b.position }) {
		r.due = append(r.due, p.unpark(e))
	}
}

// awaitsOthers says whether the run has to see what other workers do.
func (r *run) awaitsOthers() bool {
	return len(r.parking.byID) > 0 || r.source == nil && !r.spent() && r.othersInFlight()
}

func (r *run) othersInFlight() bool {
	return slices.ContainsFunc(r.crew.Others, func(worker uint64) bool { return r.heldBy[worker] > 0 })
}

// refresh gives an item the record that another worker has stored since, and says whether there was one.
func (r *run) refresh(e *entry) bool {
	if !r.crew.Shared {
		return false
	}
	latest, _, err := r.recordOf(e.ID)
	if r.check(err); latest.At <= e.state.At {
		return false
	}
	e.state, e.filed = state{Record: latest}, filingOf(&latest)
	return true
}

// reconcile stores what it can of an answer that came after others had changed
// its items, as they may once our lease has lapsed. Their record stands, unless
// ours is the evidence that the item was applied.
func (r *run) reconcile(members []*entry) {
	r.followCrew()
	for _, e := range members {
		ours := e.state
		if r.refresh(e) {
			stillOurs := e.state.Held && e.state.Worker == r.crew.Self
			if !stillOurs && (ours.Outcome != journal.Done || e.state.Outcome == journal.Done) {
				continue
			}
			ours.At = e.state.At
			e.state = ours
		}
		r.amend(e)
	}
	r.storeAmends()
}
