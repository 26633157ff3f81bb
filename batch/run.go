package batch

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"
)

// Run sends the items that the journal does not show as finished. It yields a
// result for every item, finished earlier or not, as each one ends. Items that
// a server has turned away in an earlier run go after the untried ones.
//
// It reads items on another goroutine, a few ahead of those that it sends. That
// goroutine takes turns with the caller's loop, unless items keeps it waiting,
// as a queue may: then results are yielded meanwhile. A pack leaves when it is
// full, when the items end, or when it has waited 200 ms for them.
//
// When ctx ends, the journal cannot be written, or requests keep failing,
// requests in flight finish and the remaining items are yielded unsent, for as
// long as they keep coming. When items yields an error, or an item conflicts
// with another or with the journal, the remaining items are dropped. Either way
// the cause comes last, with an empty Result. Leaving the loop early also lets
// requests in flight finish, and the journal records them.
//
// With a [Config.Store] that workers share, it also yields the items that others
// sent, and ends once none is left to send and no live worker has one in flight.
func (j *Job) Run(ctx context.Context, items iter.Seq2[Item, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if j.closed {
			yield(Result{}, errClosed)
			return
		}
		j.pass++
		r := &run{
			Job: j, yield: yield, window: newWindow(j.config, j.repeatHarms()), packer: newPacker(j.config.Pack), flights: map[*flight]bool{},
			ended: make(chan *flight), large: make(chan struct{}, largeAtOnce),
		}
		r.ctx, r.stop = context.WithCancelCause(ctx)
		r.work(items)
		err := r.flaw
		if r.cutShort {
			err = errors.Join(err, context.Cause(r.ctx))
		}
		if err != nil && !r.left {
			yield(Result{}, err)
		}
	}
}

// run is one call of Run. Apart from ctx, stop, ended, large and waiting, its
// fields belong to the calling goroutine.
type run struct {
	*Job
	yield func(Result, error) bool
	// ctx ends when no further request may start.
	ctx   context.Context
	stop  context.CancelCauseFunc
	ended chan *flight
	// large has a token for each large answer in memory.
	large chan struct{}
	// waiting counts the requests that have yet to be granted their first slot.
	waiting atomic.Int64

	// source is nil once no more items will be read, and flaw is why, if they did not just end.
	source *feed
	flaw   error
	turns
	order   sequence
	parking parking
	packer  *packer
	window  window
	flights map[*flight]bool
	amends  amends
	vitals
	// ticks is when to look at what the run is waiting for, and polls at what other workers have done.
	ticks, polls <-chan time.Time

	// launched counts the requests that have left and ended.
	launched int
	cutShort bool // stopping has cost an item its turn, or its record
	left     bool // the caller has left the loop
}

func (r *run) halt(cause error) {
	r.stop(cause)
	r.cutShort = true
}

func (r *run) work(items iter.Seq2[Item, error]) {
	defer r.windUp()
	r.checkRejected(r.census.flawed)
	if err := r.begin(r.ctx); err != nil {
		r.halt(err)
	}
	if r.ticks = time.Tick(waitCheckEvery); r.journal.Crew().Shared {
		r.polls = time.Tick(crewCheckEvery)
	}
	r.source = newFeed(items, r.config.Pack)
	for !r.left && r.step() {
	}
}

// step does the most pressing thing, and says whether there was one.
func (r *run) step() bool {
	select {
	case f := <-r.ended:
		r.retire(f)
	default:
	}
	r.followCrew()
	r.launch()
	switch {
	case r.takeNextTurn():
	case len(r.packer.ready) > 0:
		r.await(nil)
	case r.source != nil && !r.order.crowded():
		r.read()
	case r.useSlack(0):
	case len(r.flights) > 0 || r.awaitsOthers():
		r.await(nil)
	case r.source != nil:
		r.read()
	default:
		return r.concludeStranded()
	}
	return true
}

// windUp waits for requests in flight even if the caller's loop panics.
func (r *run) windUp() {
	stopped := r.ctx.Err() != nil
	r.stop(nil)
	r.endSource(nil)
	for len(r.flights) > 0 {
		r.land(<-r.ended)
	}
	r.storeAmends()
	r.tell(Wait{})
	if err := errors.Join(r.journal.Stop(), r.catchUp(nil)); err != nil && (!stopped || !r.cutShort) {
		r.flaw = errors.Join(r.flaw, err)
	}
}

// launch starts the loads that are ready, as far as there is room.
func (r *run) launch() {
	for len(r.packer.ready) > 0 {
		l := r.packer.ready[0]
		if r.ctx.Err() == nil && !r.hasRoom(l) {
			return
		}
		r.packer.ready[0], r.packer.ready = nil, r.packer.ready[1:]
		if r.storeAmends(); r.ctx.Err() == nil && r.start(l) {
			continue
		}
		r.cutShort = true
		for _, e := range l.members {
			r.finish(e)
		}
	}
}

func (r *run) hasRoom(l *load) bool {
	return !r.window.full() && r.crew.Away == nil && (l.members[0].plan == repeat || r.affordsAnother())
}

// await returns when a flight ends, when it is time to look around, or on wake.
func (r *run) await(wake <-chan struct{}) {
	r.storeAmends()
	select {
	case f := <-r.ended:
		r.retire(f)
	case <-r.ticks:
		r.tell(r.currentWait())
	case <-r.polls:
	case <-wake:
	}
}

func (r *run) start(l *load) (started bool) {
	f, err := r.newFlight(l)
	if err != nil {
		r.stop(err)
		return false
	}
	r.flights[f] = true
	r.window.enter(f.held)
	r.waiting.Add(1)
	go func() {
		f.fly()
		holdsLarge := f.holdsLarge
		if r.ended <- f; holdsLarge {
			<-r.large
		}
	}()
	return true
}

// retire gives the items of an ended flight their results or, if the journal held it back, another turn.
func (r *run) retire(f *flight) {
	if !f.bounced && !f.overtaken {
		r.collect(f)
		return
	}
	r.land(f)
	for _, e := range f.members {
		if f.bounced {
			r.due = append(r.due, e)
		} else {
			r.conclude(e)
		}
	}
	f.load, f.request = nil, nil
}

// land takes an ended flight off the books.
func (r *run) land(f *flight) {
	delete(r.flights, f)
	r.window.leave(f.held)
	if f.sent {
		r.launched++
	}
	for _, e := range f.members {
		r.check(r.refile(&e.filed, &e.state.Record))
	}
	if f.overtaken {
		r.reconcile(f.members)
	}
}

// check halts the run if its own books have failed.
func (r *run) check(err error) {
	if err != nil {
		r.halt(err)
	}
}

func (r *run) emit(result Result) {
	if !r.left && !r.yield(result, nil) {
		r.left = true
		r.stop(nil)
	}
}
