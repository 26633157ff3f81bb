package batch

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"time"
)

// Run sends the items that the journal does not show as finished. It yields a
// result for every item, finished earlier or not, in the order that they end.
// It reads items on the calling goroutine, and only as fast as they are sent.
// A pack leaves when it is full, or when the items end.
//
// When ctx ends, the journal cannot be written, or requests keep failing,
// requests in flight finish and the remaining items are yielded unsent. When
// items yields an error, or an item conflicts with another or with the journal,
// the remaining items are not read. Either way the cause comes last, with an
// empty Result. Leaving the loop early also lets requests in flight finish, and
// the journal records them.
func (j *Job) Run(ctx context.Context, items iter.Seq2[Item, error]) iter.Seq2[Result, error] {
	return func(yield func(Result, error) bool) {
		if j.closed {
			yield(Result{}, errClosed)
			return
		}
		j.pass++
		r := &run{
			Job: j, yield: yield, window: newWindow(j.config), packer: newPacker(j.config.Pack), flights: map[*flight]bool{},
			ended: make(chan *flight), large: make(chan struct{}, largeAtOnce), ticker: time.NewTicker(waitCheckEvery),
		}
		r.ctx, r.stop = context.WithCancelCause(ctx)
		defer r.abandon()
		if err := j.begin(r.ctx); err != nil {
			r.halt(err)
		}
		err := r.dispatch(items)
		r.finish()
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

	packer  *packer
	window  window
	flights map[*flight]bool
	ticker  *time.Ticker

	// taken counts the items that the run has set out to send.
	taken, rejected int
	failures        int
	anyDone         bool
	cutShort        bool // stopping has cost an item its turn, or its record
	left            bool // the caller has left the loop
}

func (r *run) halt(cause error) {
	r.stop(cause)
	r.cutShort = true
}

// abandon waits for requests in flight even if the caller's loop panics.
func (r *run) abandon() {
	r.stop(nil)
	for len(r.flights) > 0 {
		r.land(<-r.ended)
	}
	r.ticker.Stop()
	r.tell(Wait{})
}

func (r *run) dispatch(items iter.Seq2[Item, error]) error {
	position := 0
	for item, err := range items {
		if position++; err == nil {
			err = r.offer(item, position)
		}
		if err != nil || r.left {
			return err
		}
	}
	return nil
}

func (r *run) offer(item Item, position int) error {
	e, err := r.lookUp(item, position)
	if err == nil {
		err = r.decide(e)
	}
	if err != nil {
		return err
	}
	more, room := r.packer.commitsTo(e)
	switch {
	case e.plan == leave, !room, r.config.MaxItems > 0 && r.taken+more > r.config.MaxItems:
		r.emit(e.result())
	case r.ctx.Err() != nil:
		r.cutShort = true
		r.emit(e.result())
	default:
		r.taken += more
		e.Body = bytes.Clone(e.Body)
		r.packer.add(e)
		r.launch()
	}
	return nil
}

// finish sends what is left once the items have ended, and waits for every answer.
func (r *run) finish() {
	r.packer.closeAll()
	for r.launch(); len(r.flights) > 0; r.launch() {
		r.await()
	}
	for _, e := range r.packer.stranded() {
		if r.ctx.Err() == nil {
			e.plan, e.state.Reason = leave, "its pack cannot be sent again as it was, because a member is missing or has changed"
		}
		r.emit(e.result())
	}
}

// launch starts every load that is ready, waiting for room as it must.
func (r *run) launch() {
	for len(r.packer.ready) > 0 {
		select {
		case f := <-r.ended:
			r.collect(f)
			continue
		default:
		}
		if r.window.full() && r.ctx.Err() == nil {
			r.await()
			continue
		}
		l := r.packer.ready[0]
		r.packer.ready[0], r.packer.ready = nil, r.packer.ready[1:]
		if r.ctx.Err() == nil && r.start(l) {
			continue
		}
		r.cutShort = true
		for _, e := range l.members {
			r.emit(e.result())
		}
	}
}

func (r *run) await() {
	select {
	case f := <-r.ended:
		r.collect(f)
	case <-r.ticker.C:
		r.tell(r.currentWait())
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

// land takes an ended flight off the books.
func (r *run) land(f *flight) {
	delete(r.flights, f)
	r.window.leave(f.held)
	for _, e := range f.members {
		if err := r.refile(&e.filed, &e.state.Record); err != nil {
			r.halt(err)
		}
	}
}

func (r *run) emit(result Result) {
	if !r.left && !r.yield(result, nil) {
		r.left = true
		r.stop(nil)
	}
}
