package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
)

// failuresToStop is how many items in a row must fail for the job to stop.
const failuresToStop = 10

// Run sends the items that the journal does not show as finished. It yields a
// result for every item, finished earlier or not, in the order that they end.
// It reads items on the calling goroutine, and only as fast as they are sent.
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
		r := &run{Job: j, yield: yield, window: newWindow(j.config.MaxConcurrency), ended: make(chan *flight)}
		r.ctx, r.stop = context.WithCancelCause(ctx)
		defer r.abandon()
		if err := j.journal.Begin(j.identity); err != nil {
			r.halt(err)
		}
		err := r.dispatch(items)
		for r.window.items > 0 {
			r.collect(<-r.ended)
		}
		if r.cutShort {
			err = errors.Join(err, context.Cause(r.ctx))
		}
		if err != nil && !r.left {
			yield(Result{}, err)
		}
	}
}

// run is one call of Run. Apart from ctx, stop, ended and waiting, its fields
// belong to the calling goroutine.
type run struct {
	*Job
	yield func(Result, error) bool
	// ctx ends when no further request may start.
	ctx   context.Context
	stop  context.CancelCauseFunc
	ended chan *flight
	// waiting counts the items that have yet to be granted their first slot.
	waiting atomic.Int64

	window   window
	started  int
	failures int
	anyDone  bool
	cutShort bool // stopping has cost an item its turn, or its record
	left     bool // the caller has left the loop
}

func (r *run) halt(cause error) {
	r.stop(cause)
	r.cutShort = true
}

// abandon waits for requests in flight even if the caller's loop panics.
func (r *run) abandon() {
	r.stop(nil)
	for ; r.window.items > 0; r.window.items-- {
		<-r.ended
	}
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
	if err != nil {
		return err
	}
	next, err := r.decide(e)
	if err != nil {
		return err
	}
	if next != leave && (r.config.MaxItems == 0 || r.started < r.config.MaxItems) {
		r.awaitRoom()
		if r.ctx.Err() == nil {
			return r.start(e, next)
		}
		r.cutShort = true
	}
	result := e.result()
	result.Pending = next != leave
	r.emit(result)
	return nil
}

func (r *run) awaitRoom() {
	for r.window.full() && r.ctx.Err() == nil {
		r.collect(<-r.ended)
	}
	for {
		select {
		case f := <-r.ended:
			r.collect(f)
		default:
			return
		}
	}
}

func (r *run) start(e *entry, next action) error {
	e.Body = bytes.Clone(e.Body)
	f, err := r.newFlight(e, next)
	if err == nil {
		err = r.place(e)
	}
	if err != nil {
		return e.locateError(err)
	}
	r.started++
	r.window.enter(len(e.Body))
	r.waiting.Add(1)
	go func() {
		f.fly()
		r.ended <- f
	}()
	return nil
}

func (r *run) collect(f *flight) {
	r.judgeHealth(f)
	r.window.leave(len(f.Body))
	result := f.result()
	next, _ := r.decide(f.entry) // a conflict would have kept the item from starting
	result.SentThisRun, result.Pending = f.sent, next != leave
	if f.unrecorded || r.ctx.Err() != nil && result.Outcome != Done && result.Outcome != Rejected {
		r.cutShort = true
	}
	r.emit(result)
}

// judgeHealth widens the window after an answer, and stops the job after a run of failures.
func (r *run) judgeHealth(f *flight) {
	if r.ctx.Err() != nil {
		return
	}
	r.anyDone = r.anyDone || Outcome(f.record.Outcome) == Done
	switch f.health(r.anyDone) {
	case healthy:
		r.failures = 0
		// The pacer's queue may hold other callers, and ours may not have reached it yet.
		_, queued := r.paced.Pace()
		r.window.answered(min(queued, int(r.waiting.Load())))
	case failing:
		if r.failures++; r.failures == failuresToStop {
			r.stop(fmt.Errorf("%w after %d failures in a row; the last: %s", ErrStopped, r.failures, f.failure))
		}
	}
}

func (r *run) emit(result Result) {
	if !r.left && !r.yield(result, nil) {
		r.left = true
		r.stop(nil)
	}
}
