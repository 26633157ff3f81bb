// Package repeat recognises a write that a caller sends again, as an SDK's own
// retry loop does after a lost reply.
package repeat

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Window is how long a write is remembered. SDKs' default retries end within it.
	Window = 2 * time.Minute
	// Capacity bounds the writes that are remembered. Past it the oldest is
	// forgotten: retries come within seconds, so its own are long over.
	Capacity = 50_000
)

// Memory keeps a value for each of some writes, for the Window. Equal writes
// each have their own, and the oldest is found first. Its zero value is ready,
// it is safe for concurrent use, and it runs no timer.
type Memory[T any] struct {
	mu     sync.Mutex
	byAge  list.List
	byName map[Write]*list.List
	size   atomic.Int64
}

type entry[T any] struct {
	value   T
	expires time.Time
	age     *list.Element
	seats   []seat
}

// seat is an entry's place among those of one name.
type seat struct {
	name  Write
	place *list.Element
}

// Add remembers value under each of the names.
func (m *Memory[T]) Add(value T, names ...Write) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune(Capacity - 1)
	if m.byName == nil {
		m.byName = map[Write]*list.List{}
	}
	e := &entry[T]{value: value, expires: time.Now().Add(Window)}
	e.age = m.byAge.PushBack(e)
	for _, name := range names {
		if m.byName[name] == nil {
			m.byName[name] = list.New()
		}
		e.seats = append(e.seats, seat{name, m.byName[name].PushBack(e)})
	}
	m.size.Add(1)
}

// Empty is a quick way to learn that a write need not be identified.
func (m *Memory[T]) Empty() bool { return m.size.Load() == 0 }

// Find returns the value that is remembered for a write.
func (m *Memory[T]) Find(name Write) (value T, found bool) { return m.find(name, false) }

// Take is Find that also forgets the value, so that only one caller gets it.
func (m *Memory[T]) Take(name Write) (value T, found bool) { return m.find(name, true) }

func (m *Memory[T]) find(name Write, take bool) (value T, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prune(Capacity)
	equal := m.byName[name]
	if equal == nil {
		return value, false
	}
	e := equal.Front().Value.(*entry[T])
	if take {
		m.remove(e)
	}
	return e.value, true
}

// prune forgets what has expired, and the oldest beyond most.
func (m *Memory[T]) prune(most int) {
	for now := time.Now(); m.byAge.Len() > 0; {
		oldest := m.byAge.Front().Value.(*entry[T])
		if m.byAge.Len() <= most && now.Before(oldest.expires) {
			return
		}
		m.remove(oldest)
	}
}

func (m *Memory[T]) remove(e *entry[T]) {
	m.byAge.Remove(e.age)
	for _, s := range e.seats {
		equal := m.byName[s.name]
		if equal.Remove(s.place); equal.Len() == 0 {
			delete(m.byName, s.name)
		}
	}
	if m.size.Add(-1) == 0 {
		// A map never gives its room back.
		m.byName = nil
	}
}
