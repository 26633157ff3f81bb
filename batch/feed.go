package batch

import (
	"bytes"
	"iter"
	"sync"
	"time"
)

const (
	// A source reads this much in one turn, which spreads the cost of changing goroutines.
	// Where packs are larger it reads up to a pack, which the run would take anyway.
	turnItems, packedTurnItems, turnBytes = 32, 500, 1 << 20
	// stallAfter is far longer than a file takes for a turn. A source that takes longer is waiting for something.
	stallAfter = 10 * time.Millisecond
	// packLinger is how long a pack that is not full waits for a stalled source.
	packLinger = 200 * time.Millisecond
	// stopLinger is how long a run that has stopped does.
	stopLinger = time.Second
)

type arrival struct {
	item Item
	err  error
}

// feed reads items on a goroutine of its own, so that a source that blocks
// holds up nothing else. The source runs only when it is asked for more.
type feed struct {
	more, handed chan struct{}
	turn         int

	mu sync.Mutex
	// read is what the source has yielded, and the run has not taken.
	read []arrival
	// stalled says that the run has stopped waiting, and wants each item at once.
	stalled bool
	// parked says that the source is waiting to be asked, or has ended.
	parked, ended bool
	repanic       func()

	// These are the run's.
	taken    []arrival
	position int
	// starved is how long the source has kept the run waiting in all, and quietSince when it last gave an item.
	starved    time.Duration
	quietSince time.Time
}

func newFeed(items iter.Seq2[Item, error], pack *Pack) *feed {
	f := &feed{more: make(chan struct{}, 1), handed: make(chan struct{}, 1), parked: true, quietSince: time.Now()}
	if f.turn = turnItems; pack != nil {
		f.turn = max(turnItems, min(pack.Items, packedTurnItems))
	}
	go func() {
		defer func() {
			cause := recover()
			f.park(func() {
				if f.ended = true; cause != nil {
					f.repanic = func() { panic(cause) }
				}
			})
		}()
		if _, asked := <-f.more; asked {
			f.pull(items)
		}
	}()
	return f
}

func (f *feed) pull(items iter.Seq2[Item, error]) {
	size := 0
	for item, err := range items {
		item.Body, item.Header = bytes.Clone(item.Body), item.Header.Clone()
		size += len(item.Body)
		f.mu.Lock()
		f.read = append(f.read, arrival{item, err})
		goOn := err == nil && !f.stalled && len(f.read) < f.turn && size < turnBytes
		f.mu.Unlock()
		if goOn {
			continue
		}
		size = 0
		f.park(func() {})
		if _, asked := <-f.more; !asked {
			return
		}
	}
}

func (f *feed) park(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	f.parked = true
	f.nudge()
}

// refill takes what the source has read, after giving it a turn if it is waiting for one.
func (f *feed) refill() (ended bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.parked && !f.ended && len(f.read) == 0 {
		f.giveTurn()
	}
	if f.repanic != nil {
		defer f.repanic()
		f.repanic = nil
	}
	if f.taken, f.read = f.read, nil; len(f.taken) > 0 {
		f.quietSince = time.Now()
	}
	return f.ended && len(f.taken) == 0
}

func (f *feed) giveTurn() {
	select {
	case <-f.handed:
	default:
	}
	f.parked, f.stalled = false, false
	f.more <- struct{}{}
	f.mu.Unlock()
	select {
	case <-f.handed:
	case <-time.After(stallAfter):
	}
	f.mu.Lock()
	if f.stalled = !f.parked; f.stalled {
		f.starved += stallAfter
	}
}

// close ends the source. It waits for that unless the source is stalled, and may never return.
func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.more)
	for f.parked && !f.ended {
		f.mu.Unlock()
		<-f.handed
		f.mu.Lock()
	}
}

// read offers the next item, or makes what use it can of the wait for one.
func (r *run) read() {
	f := r.source
	if len(f.taken) == 0 && f.refill() {
		r.endSource(nil)
		return
	}
	if f.starved > r.packer.now {
		r.packer.now = f.starved
		r.packer.closeOlderThan(packLinger)
	}
	switch {
	case len(f.taken) > 0:
		next := f.taken[0]
		f.taken[0], f.taken = arrival{}, f.taken[1:]
		if f.position++; next.err == nil {
			next.err = r.offer(next.item, f.position)
		}
		if next.err != nil {
			r.endSource(next.err)
		}
	case len(r.packer.ready) > 0, r.useSlack(packLinger):
	case r.ctx.Err() != nil && time.Since(f.quietSince) >= stopLinger:
		r.cutShort = true
		r.endSource(nil)
	default:
		r.awaitSource()
	}
}

func (r *run) awaitSource() {
	f, started := r.source, time.Now()
	if len(r.packer.open) > 0 {
		defer time.AfterFunc(stallAfter, f.nudge).Stop()
	}
	r.await(f.handed)
	f.starved += time.Since(started)
}

func (f *feed) nudge() {
	select {
	case f.handed <- struct{}{}:
	default:
	}
}

func (r *run) endSource(flaw error) {
	if r.source != nil {
		r.source.close()
		r.source, r.flaw = nil, flaw
	}
}
