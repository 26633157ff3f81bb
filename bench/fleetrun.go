package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

type fleetResult struct {
	sim.Result
	// excused counts the repeats that a killed worker's rows account for.
	excused int
	events  map[eventKind]int
}

// process is a worker, and the rows that it has not yet answered for.
type process struct {
	*child
	rows map[int]bool
}

// message is an event from a process or, if err is set, its end.
type message struct {
	event
	from *process
	err  error
}

// fleetRun plays the queue that hands rows to the workers.
type fleetRun struct {
	fleetJob
	redis    *redisServer
	alive    []*process
	messages chan message

	waiting []int
	events  map[eventKind]int
	victim  *process
}

func (j fleetJob) run() (fleetResult, error) {
	api, path := j.provider.serve()
	server := httptest.NewServer(api)
	defer server.Close()
	order := workOrder{Provider: j.provider, Job: sim.Job{Name: "fleet", Calls: j.calls, URL: server.URL + path}}
	r := &fleetRun{fleetJob: j, messages: make(chan message), events: map[eventKind]int{}}
	if !j.withoutRedis {
		var err error
		if r.redis, err = startRedis(); err != nil {
			return fleetResult{}, err
		}
		defer r.redis.stop()
		order.Redis = r.redis.address
	}

	var listeners sync.WaitGroup
	defer listeners.Wait()
	ctx, stopWorkers := context.WithCancel(context.Background())
	defer stopWorkers()
	for range j.processes {
		p, err := startWorker(ctx, order)
		if err != nil {
			return fleetResult{}, err
		}
		r.alive = append(r.alive, p)
		listeners.Go(func() { p.listen(ctx, r.messages) })
	}

	result := fleetResult{events: r.events}
	result.Calls, result.Ideal = j.calls, api.Ideal(testserver.Demand{Account: sim.Account, Calls: j.calls})
	started := time.Now()
	if err := r.handOut(time.After(time.Minute + 3*result.Ideal)); err != nil {
		return fleetResult{}, fmt.Errorf("%s: %w", j.name(), err)
	}
	result.Elapsed, result.Stats, result.History = time.Since(started), api.Stats(), api.History()
	var inDoubt map[int]bool
	if r.victim != nil && j.provider == kard {
		inDoubt = r.victim.rows
	}
	result.Lost, result.Repeated, result.excused = audit(order.Job, api.Ledger(), inDoubt)
	return result, nil
}

func startWorker(ctx context.Context, order workOrder) (*process, error) {
	c, err := startChild(ctx, workerRole)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.Encode(order), c.Decode(&event{})); err != nil {
		c.stop()
		return nil, fmt.Errorf("a worker did not start: %w", err)
	}
	return &process{c, map[int]bool{}}, nil
}

func (p *process) listen(ctx context.Context, messages chan<- message) {
	defer p.stop()
	for m := (message{from: p}); m.err == nil; {
		m.err = p.Decode(&m.event)
		select {
		case messages <- m:
		case <-ctx.Done():
			return
		}
	}
}

// handOut returns when every row is answered for, or at the deadline, which
// leaves the rest to be found missing from the ledger.
func (r *fleetRun) handOut(deadline <-chan time.Time) error {
	for row := range r.calls {
		r.waiting = append(r.waiting, row)
	}
	var outageOver <-chan time.Time
	for answered := 0; answered < r.calls; answered = r.events[rowDone] + r.events[rowFailed] {
		r.topUp()
		if r.troubled && r.victim == nil && answered >= r.calls/3 {
			r.victim, r.alive = r.alive[0], r.alive[1:]
			r.victim.kill()
		}
		if r.troubled && outageOver == nil && answered >= r.calls/2 {
			r.redis.kill()
			outageOver = time.After(redisOutage)
		}
		var err error
		select {
		case m := <-r.messages:
			err = r.receive(m)
		case <-outageOver:
			err = r.redis.launch()
		case <-deadline:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *fleetRun) topUp() {
	for _, p := range r.alive {
		for len(p.rows) < r.workers/r.processes && len(r.waiting) > 0 {
			p.rows[r.waiting[0]] = true
			// A process that has died is reported by its listener.
			_ = p.Encode(r.waiting[0])
			r.waiting = r.waiting[1:]
		}
	}
}

func (r *fleetRun) receive(m message) error {
	switch {
	case m.err == nil:
		r.events[m.Kind]++
		if m.Kind == rowDone || m.Kind == rowFailed {
			delete(m.from.rows, m.Row)
		}
	case m.from == r.victim:
		r.waiting = append(slices.Sorted(maps.Keys(m.from.rows)), r.waiting...)
	default:
		return fmt.Errorf("a worker died: %w", m.err)
	}
	return nil
}

// audit checks a ledger against the job. One repeat of a row in doubt is excused.
func audit(job sim.Job, ledger []testserver.Write, inDoubt map[int]bool) (lost, repeated, excused int) {
	applied := map[string]int{}
	for _, write := range ledger {
		applied[write.Body]++
	}
	for row := range job.Calls {
		body, _ := io.ReadAll(job.Request(row).Body)
		times := applied[string(body)]
		if times == 0 {
			lost++
		}
		repeated += max(0, times-1)
		if times > 1 && inDoubt[row] {
			excused++
		}
	}
	return lost, repeated, excused
}
