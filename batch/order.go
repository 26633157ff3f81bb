package batch

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// maxOrderedBytes bounds the items that wait for earlier ones. Past it, the run reads no further ahead.
const maxOrderedBytes = 48 << 20

// lane names the items that go one at a time: those that share an Order, or that change one resource.
type lane struct{ order, url string }

func (j *Job) lanesOf(e *entry) (lanes []lane) {
	if e.Order != "" {
		lanes = append(lanes, lane{order: e.Order})
	}
	if j.changesOneRecord(e) {
		lanes = append(lanes, lane{url: e.URL})
	}
	return lanes
}

func (j *Job) changesOneRecord(e *entry) bool {
	// The job's own URL is a route that every item takes, and names no one record.
	return (e.Method == http.MethodPut || e.Method == http.MethodPatch || e.Method == http.MethodDelete) && e.URL != j.target.String()
}

// noteOvertaken finds the records for which an item is done while an earlier one is not, as after a rejection.
func (r *review) noteOvertaken(e *entry) error {
	if r.stored == 0 || r.config.Pack != nil || !r.changesOneRecord(e) {
		return nil
	}
	if e.state.Outcome != journal.Done {
		_, err := r.meet("record "+e.URL, e.Line)
		return err
	}
	earlier, err := r.index.Get("record " + e.URL)
	if earlier.Pass == r.pass {
		if r.found.overtaken == nil {
			r.found.overtaken = map[string]int{}
		}
		r.found.overtaken[e.URL] = e.Line
	}
	return err
}

// holdIfOvertaken keeps an item from writing old data over new.
func (j *Job) holdIfOvertaken(e *entry) {
	if later := j.census.overtaken[e.URL]; later > e.Line && e.plan != leave && j.changesOneRecord(e) {
		e.plan = leave
		e.state.Reason = fmt.Sprintf("line %d has changed the same record since; to send this one all the same, move it below that line", later)
	}
}

// link is an item's place in its lanes.
type link struct {
	lanes []lane
	// ahead holds the unfinished items just before it, and behind those just after it.
	ahead, behind []*entry
	// blocker is the id of an earlier item that ended unknown or not sent.
	blocker string
	// heldBytes is what it counts for while it waits, or zero.
	heldBytes int
}

func waitsFor(blocker string) string {
	return fmt.Sprintf("it must follow %q, which is unknown or not sent", blocker)
}

// sequence keeps the items of each lane in order. It remembers only unfinished ones.
type sequence struct {
	last         map[lane]*entry
	blockers     map[lane]string
	waitingBytes int
}

func (s *sequence) crowded() bool { return s.waitingBytes > maxOrderedBytes }

// settled says that a later item cannot be overtaken by this one.
func settled(e *entry) bool {
	return e.plan == leave && (e.state.Outcome == journal.Done || e.state.Outcome == journal.Rejected && e.state.Doubted.IsZero())
}

// enter puts an item at the end of its lanes.
func (s *sequence) enter(e *entry, lanes []lane) {
	if len(lanes) == 0 || settled(e) {
		return
	}
	if s.last == nil {
		s.last, s.blockers = map[lane]*entry{}, map[lane]string{}
	}
	e.lanes = lanes
	for _, l := range lanes {
		if before := s.last[l]; before != nil && !slices.Contains(e.ahead, before) {
			e.ahead, before.behind = append(e.ahead, before), append(before.behind, e)
		}
		s.last[l], e.blocker = e, cmp.Or(e.blocker, s.blockers[l])
	}
}

// holds makes an item wait, if it must. Items for one URL may follow each other
// into a pack, and a pack that is sent again has had its turn.
func (s *sequence) holds(e *entry, packs *packer) bool {
	if len(e.ahead) == 0 || rejoins(e) || e.Order == "" && e.plan != leave && packs.wouldFollow(e, e.ahead[0]) {
		return false
	}
	e.heldBytes = weight(e)
	s.waitingBytes += e.heldBytes
	return true
}

func (s *sequence) wake(e *entry, due []*entry) []*entry {
	if e.heldBytes == 0 {
		return due
	}
	s.waitingBytes, e.heldBytes = s.waitingBytes-e.heldBytes, 0
	return append(due, e)
}

// wakeFollowers adds to due the items that may join this one's pack.
func (s *sequence) wakeFollowers(e *entry, due []*entry) []*entry {
	for _, next := range e.behind {
		due = s.wake(next, due)
	}
	return due
}

// leave takes an item that has ended out of its lanes, and adds to due those that waited for it.
func (s *sequence) leave(e *entry, due []*entry) []*entry {
	blocker := e.blocker
	if outcome := e.state.Outcome; outcome == journal.Unknown || outcome == journal.NotSent || !e.state.Doubted.IsZero() {
		blocker = cmp.Or(blocker, e.ID)
	}
	for _, l := range e.lanes {
		if s.last[l] == e {
			delete(s.last, l)
		}
		if blocker != "" {
			s.blockers[l] = blocker
		}
	}
	for _, next := range e.behind {
		next.ahead = slices.DeleteFunc(next.ahead, func(other *entry) bool { return other == e })
		next.blocker = cmp.Or(next.blocker, blocker)
	}
	due = s.wakeFollowers(e, due)
	e.behind = nil
	return due
}
