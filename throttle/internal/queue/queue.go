// Package queue orders the calls that wait for one limit.
package queue

import "container/heap"

const (
	// Classes is the number of priorities. Class 0 goes first.
	Classes = 3
	// patience is how often a waiting class can be passed over in a row.
	patience = 9
)

// Entry is one waiter.
type Entry[T any] struct {
	Value T
	Class int
	// Order ranks the entries of a class, lowest first.
	Order uint64
	index int
}

// Queue serves classes by priority, but starves none. Its zero value is empty.
type Queue[T any] struct {
	lines  [Classes]line[T]
	passed [Classes]int
}

// Len is the number of waiters.
func (q *Queue[T]) Len() (n int) {
	for _, l := range q.lines {
		n += len(l)
	}
	return n
}

// Push adds an entry that is in no queue.
func (q *Queue[T]) Push(entry *Entry[T]) { heap.Push(&q.lines[entry.Class], entry) }

// Remove takes out an entry that is in q.
func (q *Queue[T]) Remove(entry *Entry[T]) { heap.Remove(&q.lines[entry.Class], entry.index) }

// Pop takes out the entry whose turn it is. The queue must not be empty.
func (q *Queue[T]) Pop() *Entry[T] {
	next := -1
	for class, l := range q.lines {
		if len(l) == 0 {
			q.passed[class] = 0
			continue
		}
		if next < 0 || q.passed[class] >= patience && q.passed[class] > q.passed[next] {
			next = class
		}
	}
	for class, l := range q.lines {
		q.passed[class] += min(1, len(l))
	}
	q.passed[next] = 0
	entry := q.lines[next][0]
	q.Remove(entry)
	return entry
}

type line[T any] []*Entry[T]

func (l line[T]) Len() int           { return len(l) }
func (l line[T]) Less(i, j int) bool { return l[i].Order < l[j].Order }

func (l line[T]) Swap(i, j int) {
	l[i], l[j] = l[j], l[i]
	l[i].index, l[j].index = i, j
}

func (l *line[T]) Push(value any) {
	entry := value.(*Entry[T])
	entry.index = len(*l)
	*l = append(*l, entry)
}

func (l *line[T]) Pop() any {
	last := len(*l) - 1
	entry := (*l)[last]
	(*l)[last] = nil
	*l = (*l)[:last]
	if last == 0 && cap(*l) > 1024 {
		*l = nil
	}
	return entry
}
