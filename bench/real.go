package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

const (
	realWorkers = 32
	// realPatience is how many times its ideal a run may take before it is cut off.
	realPatience = 3
)

var plainTarget, awkwardTarget = target{1.10, 0.02}, target{1.25, 0.04}

// realJob is a job against a limiter that others wrote.
type realJob struct {
	name string
	realLimiter
	calls   int
	goal    target
	options client.Option
	// reads makes the calls GETs, where a refusal does not show that a write is safe to resend.
	reads bool
}

// realWaves are the jobs, in groups that run side by side. All at once, they would crowd two processors.
func realWaves() [][]realJob {
	const second, tooMany, unavailable = time.Second, http.StatusTooManyRequests, http.StatusServiceUnavailable
	return [][]realJob{{
		{"httprate, 50 a second", httpRate(50, second), 1300, plainTarget, nil, false},
		{"httprate, 200 in 10 s", httpRate(200, 10*second), 800, plainTarget, nil, false},
		{"nginx, 50 a second, burst 20, 503 named as a refusal", nginxRate(50, 20, unavailable), 1270, plainTarget, client.WithRefusalStatus(unavailable), false},
		{"nginx, 150 a second, burst 50, 429", nginxRate(150, 50, tooMany), 3800, plainTarget, nil, false},
	}, {
		{"nginx, 20 a second, burst 10, bare 503, GETs", nginxRate(20, 10, unavailable), 1010, awkwardTarget, nil, true},
		{"nginx limit_conn, 10 open for 200 ms, 429", nginxConnections(10, 200*time.Millisecond, tooMany), 2000, awkwardTarget, nil, false},
		{"nginx limit_conn, 20 open for 1 s, bare 503, GETs", nginxConnections(20, second, unavailable), 1000, awkwardTarget, nil, true},
		{"nginx max_conns, 8 open for 500 ms, bare 502, GETs", nginxUpstream(8, 500*time.Millisecond), 500, target{1.25, 0.10}, nil, true},
		{"HAProxy, 50 a second", haproxy(50, second), 2000, awkwardTarget, nil, false},
		{"HAProxy, 200 in 10 s", haproxy(200, 10*second), 1000, awkwardTarget, nil, false},
		{"express-rate-limit, 10 a second", express(10, second, ""), 400, awkwardTarget, nil, false},
		{"express-rate-limit, 100 in 5 s, IETF headers", express(100, 5*second, "draft-8"), 900, awkwardTarget, nil, false},
	}}
}

// ideal is the least time that the limiter allows.
func (j realJob) ideal() time.Duration {
	switch l := j.limit.(type) {
	case testserver.Bucket:
		return time.Duration(float64(j.calls-l.Capacity) / l.PerSecond * float64(time.Second))
	case testserver.OpenCap:
		return j.work * time.Duration(j.calls) / time.Duration(l)
	case testserver.Window:
		if l.Kind == testserver.Anchored {
			return l.Length * time.Duration((j.calls-1)/l.Limit)
		}
		// The first window starts with the job and is no head start, because it only begins to fade once it is over.
		return l.Length * time.Duration(j.calls) / time.Duration(l.Limit)
	}
	return 0
}

// realRun is one client against a limiter of its own.
type realRun struct {
	realJob
	contender contender
	url       string

	mu      sync.Mutex
	history []testserver.Second
	refused int
	score   score
}

func (b *bench) realLimiters() error {
	b.paragraph("## Limiters that others wrote, on the real clock")
	clients := b.field()
	var runs []*realRun
	var skipped []string
	for _, wave := range realWaves() {
		wave = slices.DeleteFunc(wave, func(job realJob) bool {
			if job.missing != "" && !slices.Contains(skipped, job.missing) {
				skipped = append(skipped, job.missing)
				b.paragraph("%s, so its jobs are skipped.", job.missing)
			}
			return job.missing != "" || !b.match.MatchString(job.name)
		})
		done, err := b.runWave(wave, clients)
		if err != nil {
			return err
		}
		runs = append(runs, done...)
	}

	table := b.startComparison(clients)
	defer table.end()
	for row := range slices.Chunk(runs, len(clients)) {
		var scores []score
		for _, run := range row {
			scores = append(scores, run.score)
		}
		ours := row[0]
		b.traceSeconds(ours.name, ours.history)
		table.add(ours.name+", "+grouped(ours.calls)+" calls", ours.miss(), scores)
	}
	return nil
}

// runWave returns the finished runs, by job and then by client.
func (b *bench) runWave(jobs []realJob, clients []contender) (runs []*realRun, err error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	for _, job := range jobs {
		for _, c := range clients {
			url, stop, err := job.start()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", job.name, err)
			}
			defer stop()
			runs = append(runs, &realRun{realJob: job, contender: c, url: url})
		}
	}
	stopWatching := watchDelay()
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(run.play)
		// Runs that start together would delay one another's first bursts.
		time.Sleep(150 * time.Millisecond)
	}
	running.Wait()
	// An idle machine's timers are late by well under this.
	if late := stopWatching(); late > 2*time.Millisecond {
		b.paragraph("**The machine was too busy for the figures of %d jobs to count:** timers fired %v late on average.", len(jobs), late.Round(10*time.Microsecond))
	}
	return runs, nil
}

// watchDelay measures how late this process's timers fire, as a mean.
func watchDelay() (stop func() time.Duration) {
	const nap = 20 * time.Millisecond
	var stopped atomic.Bool
	mean := make(chan time.Duration)
	go func() {
		started, naps := time.Now(), time.Duration(0)
		for naps == 0 || !stopped.Load() {
			time.Sleep(nap)
			naps++
		}
		mean <- time.Since(started)/naps - nap
	}()
	return func() time.Duration { stopped.Store(true); return <-mean }
}

func (r *realRun) play() {
	ctx, cutOff := context.WithCancel(context.Background())
	defer cutOff()
	defer time.AfterFunc(realPatience*r.ideal(), cutOff).Stop()
	pool, started := newPool(), time.Now()
	defer pool.CloseIdleConnections()
	counting := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := pool.RoundTrip(req)
		// A client that hammers would take the processors from the other runs.
		if err == nil && r.count(time.Since(started), resp.StatusCode) > realPatience*r.calls {
			cutOff()
		}
		return resp, err
	})
	job := sim.Job{Calls: r.calls, Workers: realWorkers, URL: r.url}
	if r.reads {
		job.Reads = 10
	}
	if open, isCap := r.limit.(testserver.OpenCap); isCap {
		job.Workers = 4 * int(open)
	}
	tally := job.Play(ctx, r.contender.connect(setting{base: counting, limit: r.limit, options: r.options}))
	r.score = score{tally.Took.Seconds() / r.ideal().Seconds(), float64(r.refused) / float64(r.calls), tally.Failed, ctx.Err() != nil}
}

// count notes a response, and returns the refusals so far.
func (r *realRun) count(at time.Duration, status int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	second := int(at / time.Second)
	for len(r.history) <= second {
		r.history = append(r.history, testserver.Second{})
	}
	if r.history[second].Requests++; status != http.StatusOK {
		r.history[second].Refused++
		r.refused++
	}
	return r.refused
}

func (r *realRun) miss() error {
	if s := r.score; !s.finished() || s.Ratio > r.goal.ratio || s.Refused > r.goal.refused {
		return fmt.Errorf("%s, against %s", s.cell(s), r.goal)
	}
	return nil
}
