package admit

import (
	"container/heap"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// classes is the number of priorities.
	classes = int(limit.Background) + 1
	// patience is how often a waiting class can be passed over in a row. It
	// leaves the higher classes nine slots in ten.
	patience = 9
	// spareCapacity is the most memory, in entries, that an empty heap keeps.
	spareCapacity = 1024
)

// rank is a place in a heap. The lowest order comes first.
type rank struct {
	order uint64
	index int
}

func (r *rank) ranked() *rank { return r }

// ranking is a heap of attempts, lines or scopes.
type ranking[T interface{ ranked() *rank }] []T

func (h *ranking[T]) add(item T)    { heap.Push(h, item) }
func (h *ranking[T]) remove(item T) { heap.Remove(h, item.ranked().index) }

func (h ranking[T]) Len() int           { return len(h) }
func (h ranking[T]) Less(i, j int) bool { return h[i].ranked().order < h[j].ranked().order }

func (h ranking[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].ranked().index, h[j].ranked().index = i, j
}

func (h *ranking[T]) Push(value any) {
	item := value.(T)
	item.ranked().index = len(*h)
	*h = append(*h, item)
}

func (h *ranking[T]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	clear((*h)[last:])
	if *h = (*h)[:last]; last == 0 && cap(*h) > spareCapacity {
		*h = nil
	}
	return item
}

// lineKey is what the attempts in a line have in common.
type lineKey struct {
	scopes   [MaxClaims]*scope
	priority limit.Priority
}

// line is the attempts that need the same scopes at the same priority, oldest
// call first. It waits as one, in the queue of whichever scope holds up its head.
type line struct {
	rank
	lineKey
	attempts ranking[*Attempt]
	heldBy   *scope
}

// leastRefused stops at the first call that was never refused, which in a heap is among the oldest.
func (l *line) leastRefused() *Attempt {
	least := l.attempts[0]
	for _, a := range l.attempts {
		if a.History.Refusals() < least.History.Refusals() {
			least = a
		}
		if least.History.Refusals() == 0 {
			break
		}
	}
	return least
}

// queue is the lines that one scope holds up. It serves them by priority, but
// starves none.
type queue struct {
	lines [classes]ranking[*line]
	// held counts the attempts in those lines, and passed the turns that their class has missed in a row.
	held, passed [classes]int
}

func (q *queue) empty() bool { return q.held == [classes]int{} }

// add takes in a line, which must not change until it is removed.
func (q *queue) add(l *line) {
	l.order = l.attempts[0].order
	q.lines[l.priority].add(l)
	q.held[l.priority] += len(l.attempts)
}

func (q *queue) remove(l *line) {
	q.lines[l.priority].remove(l)
	q.held[l.priority] -= len(l.attempts)
}

// next is the line whose turn it is, or nil.
func (q *queue) next() *line {
	turn := -1
	for class, lines := range q.lines {
		if len(lines) > 0 && (turn < 0 || q.passed[class] >= patience && q.passed[class] > q.passed[turn]) {
			turn = class
		}
	}
	if turn < 0 {
		return nil
	}
	return q.lines[turn][0]
}

// served notes that a class has had its turn.
func (q *queue) served(priority limit.Priority) {
	for class, lines := range q.lines {
		if q.passed[class]++; len(lines) == 0 || class == int(priority) {
			q.passed[class] = 0
		}
	}
}

func (q *queue) attempts() (count int) {
	for _, held := range q.held {
		count += held
	}
	return count
}

// ahead is how many calls leave before one that has inClass of its own priority ahead of it.
func (q *queue) ahead(priority limit.Priority, inClass int) int {
	higher := 0
	for _, held := range q.held[:priority] {
		higher += held
	}
	return inClass + min(higher, max(0, patience*(inClass+1)-q.passed[priority]))
}

// list returns the attempts of one priority, in no order.
func (q *queue) list(priority limit.Priority) []*Attempt {
	attempts := make([]*Attempt, 0, q.held[priority])
	for _, l := range q.lines[priority] {
		attempts = append(attempts, l.attempts...)
	}
	return attempts
}
