package proxy

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
)

// Bounds limit the calls in progress, from their arrival to the end of their answer.
type Bounds struct {
	Calls int64
	// Memory counts the bytes of headers and of short bodies.
	Memory int64
	// Disk counts the bytes of long bodies. One that has the disk to itself may be of any size.
	Disk int64
}

// urgentShare says that urgent calls may pass each bound by a tenth, so that a batch that fills the queue does not shut them out.
const urgentShare = 10

var (
	errStopping = errors.New("the proxy is stopping")

	stopping   = &denial{http.StatusServiceUnavailable, errStopping.Error()}
	tooMany    = &denial{http.StatusServiceUnavailable, "the proxy's queue is full (--max-queue)"}
	memoryFull = &denial{http.StatusServiceUnavailable, "the proxy's queue is full (--max-queue-memory)"}
	diskFull   = &denial{http.StatusServiceUnavailable, "the proxy's queue is full (--max-queue-disk)"}
)

// queue counts the calls in progress. Their order is the pacer's business.
type queue struct {
	bounds Bounds

	mu           sync.Mutex
	seats        map[*seat]struct{}
	memory, disk int64
	closed       bool
}

// seat is one call's place.
type seat struct {
	queue  *queue
	urgent bool
	abort  func()
	// uploaded says that the body is here, so that the call is now the client's to stop.
	uploaded atomic.Bool
	// These are guarded by the queue's lock.
	memory, disk int64
}

func newQueue(bounds Bounds) *queue { return &queue{bounds: bounds, seats: map[*seat]struct{}{}} }

// enter gives a call a seat. abort ends the call, and is never run once it has left.
func (q *queue) enter(urgent bool, memory int64, abort func()) (*seat, *denial) {
	s := &seat{queue: q, urgent: urgent, memory: memory, abort: abort}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return nil, stopping
	case !s.fits(1, int64(len(q.seats)), q.bounds.Calls):
		return nil, tooMany
	case !s.fits(memory, q.memory, q.bounds.Memory):
		return nil, memoryFull
	}
	q.seats[s], q.memory = struct{}{}, q.memory+memory
	return s, nil
}

func (s *seat) fits(more, used, bound int64) bool {
	if s.urgent {
		bound += bound / urgentShare
	}
	return more <= bound-used
}

func (s *seat) takeMemory(bytes int64) *denial {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !s.fits(bytes, q.memory, q.bounds.Memory) {
		return memoryFull
	}
	s.memory, q.memory = s.memory+bytes, q.memory+bytes
	return nil
}

func (s *seat) returnMemory(bytes int64) {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	s.memory, q.memory = s.memory-bytes, q.memory-bytes
}

func (s *seat) takeDisk(bytes int64) *denial {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if alone := q.disk == s.disk; !alone && !s.fits(bytes, q.disk, q.bounds.Disk) {
		return diskFull
	}
	s.disk, q.disk = s.disk+bytes, q.disk+bytes
	return nil
}

// leave may be called twice.
func (s *seat) leave() {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.seats, s)
	q.memory, q.disk, s.memory, s.disk = q.memory-s.memory, q.disk-s.disk, 0, 0
}

// close takes no more calls, and ends those whose bodies are still arriving. With all, it ends every call.
func (q *queue) close(all bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for s := range q.seats {
		if all || !s.uploaded.Load() {
			s.abort()
		}
	}
}

func (q *queue) used() Bounds {
	q.mu.Lock()
	defer q.mu.Unlock()
	return Bounds{int64(len(q.seats)), q.memory, q.disk}
}

func headerBytes(header http.Header) int64 {
	// perValue is about what a map's entry and a slice cost, besides the text.
	const perValue = 64
	size := 0
	for name, values := range header {
		for _, value := range values {
			size += len(name) + len(value) + perValue
		}
	}
	return int64(size)
}
