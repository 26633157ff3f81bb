package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// pollEvery is how soon a worker with nothing to write hears of the others.
	pollEvery = 100 * time.Millisecond
	// renewEvery leaves time for several renewals to fail before the lease lapses.
	renewEvery = Lease / 5
	// slowestIntent leaves a request a third of the lease in which to leave.
	slowestIntent = Lease * 2 / 3
	// stopPatience is how long a run that was told to stop waits to record its
	// answers. It is under the 30 s that Kubernetes gives a pod to end.
	stopPatience = 20 * time.Second
	// fullEntry is the size at which an entry takes no more writes.
	fullEntry = 4 << 20
)

// worker is one process's Writer on a shared journal.
type worker struct {
	*follower
	alone bool

	// These are set from Start to Stop.
	writes  chan *write
	stopped chan struct{}
	note    atomic.Pointer[Note]

	// These belong to the goroutine that visits.
	run     context.Context
	serial  uint64
	renewed time.Time
	failure error
}

func (w *worker) checkAlone() error {
	if others := len(w.Crew().Others); w.alone && others > 0 {
		return fmt.Errorf("%w %s (a worker that was killed counts as running for %v)", ErrLocked, w.log, Lease)
	}
	return nil
}

// Start implements Writer.
func (w *worker) Start(ctx context.Context, amend func(Job) (Job, error), note Note) error {
	w.run, w.self, w.serial = ctx, 1+rand.Uint64N(1<<35), 0
	for taken := true; taken; {
		if err := w.persist(0, nil); err != nil {
			return err
		}
		job, err := amend(w.Job)
		if err == nil {
			err = w.checkAlone()
		}
		if err != nil {
			return err
		}
		for _, other := range w.Crew().Others {
			if pact, started := w.pacts[other]; started && !bytes.Equal(pact, job.Pact) {
				return ErrOtherWork
			}
		}
		propose := &write{kind: jobFrame, before: w.jobs, payload: encodeHead(job)}
		if err := w.persist(w.self, propose.appendTo(w.nextEntry())); err != nil {
			return err
		}
		taken = w.verdicts[0].err != nil
	}
	// Without a label, the job is only harder for its neighbours to recognise.
	_ = w.call(func(ctx context.Context) error { return w.log.Label(ctx, encodeHead(w.Job)) })
	w.Tell(note)
	w.writes, w.stopped = make(chan *write, maxGroup), make(chan struct{})
	go w.visitLoop()
	return nil
}

func (w *worker) nextEntry() []byte {
	w.serial++
	return newEntry(w.self, w.serial)
}

// Tell implements Writer.
func (w *worker) Tell(note Note) { w.note.Store(&note) }

// Intend implements Writer. Storing an intent renews the lease, so the lease
// holds if that was quick. The wall clock also counts a machine's sleep.
func (w *worker) Intend(before int64, records ...*Record) error {
	if w.Crew().Away != nil {
		return ErrTaken
	}
	started := time.Now()
	err := w.submit(&write{records: records, intent: true, before: before})
	if err == nil && max(time.Since(started), time.Since(started.Round(0))) > slowestIntent {
		return ErrLapsed
	}
	return err
}

// Settle implements Writer.
func (w *worker) Settle(records ...*Record) error { return w.submit(&write{records: records}) }

func (w *worker) submit(next *write) error {
	if w.writes == nil {
		return writeError(errors.New("no run has begun"))
	}
	next.done = make(chan error, 1)
	w.writes <- next
	return <-next.done
}

// visitLoop appends together whatever arrived during the last visit.
func (w *worker) visitLoop() {
	defer close(w.stopped)
	poll := time.NewTimer(0)
	defer poll.Stop()
	for open := true; open; poll.Reset(pollEvery) {
		var first *write
		select {
		case first, open = <-w.writes:
		case <-poll.C:
		}
		w.append(w.gather(first))
	}
}

func (w *worker) gather(first *write) (group []*write, entry []byte) {
	add := func(next *write) {
		if entry == nil {
			entry = w.nextEntry()
		}
		group, entry = append(group, next), next.appendTo(entry)
	}
	if note := w.note.Swap(nil); note != nil {
		add(&write{kind: noteFrame, payload: encodeHead(*note), done: make(chan error, 1)})
	}
	if first != nil {
		runtime.Gosched() // writers that are ready to run join this group
		for add(first); len(entry) < fullEntry && len(w.writes) > 0; {
			add(<-w.writes)
		}
	}
	return group, entry
}

func (w *worker) append(group []*write, entry []byte) {
	renew := w.self
	if entry == nil && time.Since(w.renewed) < renewEvery {
		renew = 0
	}
	err := w.persist(renew, entry)
	for i, next := range group {
		if err != nil {
			next.done <- err
			continue
		}
		for n, at := range w.verdicts[i].places {
			next.records[n].At = at
		}
		next.done <- w.verdicts[i].err
	}
}

// persist visits until the database answers. Any other failure is for good.
func (w *worker) persist(renew uint64, entry []byte) error {
	var giveUp time.Time
	for w.failure == nil {
		started := time.Now()
		err := w.visit(renew, entry)
		if err == nil {
			if renew != 0 {
				w.renewed = started
			}
			return nil
		}
		if giveUp.IsZero() && w.run.Err() != nil {
			giveUp = time.Now().Add(stopPatience)
		}
		crew := w.Crew()
		if crew.Away = err; !errors.Is(err, ErrAway) || !giveUp.IsZero() && time.Now().After(giveUp) {
			w.failure = writeError(err)
			crew.Away, crew.Others = nil, nil
		}
		if w.crew.Store(&crew); w.failure == nil {
			time.Sleep(retryPause)
		}
	}
	return w.failure
}

// Stop implements Writer.
func (w *worker) Stop() error {
	if w.writes != nil {
		close(w.writes)
		<-w.stopped
		w.writes = nil
	}
	if !w.renewed.IsZero() {
		w.renewed = time.Time{}
		// Otherwise the lease lapses by itself.
		_ = w.call(func(ctx context.Context) error { return w.log.Leave(ctx, w.self) })
	}
	return w.failure
}

// Close implements Writer.
func (w *worker) Close() error {
	_ = w.Stop() // the write that failed has reported it
	return w.close()
}
