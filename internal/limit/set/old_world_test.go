package set_test

import (
	"cmp"
	"container/heap"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	limitset "github.com/evenpace-go/evenpace/internal/limit/set"
)

// world plays a job against a silent server, one event at a time, with no
// goroutine or timer. Times are plain seconds.
type world struct {
	// admits is the server's limiter. It returns zero, or the time until it would admit.
	admits func(w *world) float64
	// tells says that refusals carry Retry-After.
	tells bool
	// A refusal by the limiter shuts the server for ban, which each request restarts if extends.
	ban     float64
	extends bool
	// noise is the share that is refused at random, and every badEvery-th call always is.
	noise    float64
	badEvery int
	badWait  float64
	// overloads says that refusals are bare 503s.
	overloads bool
	// An accepted request is open for between half and one and a half times work, unless that is even.
	even           bool
	trip, work     float64
	calls, workers int
	config         limit.Config

	now, bannedUntil float64
	open             int
	events           events
	random           *rand.Rand
	refused, bans    int
}

type event struct {
	at  float64
	run func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any          { last := (*e)[len(*e)-1]; *e = (*e)[:len(*e)-1]; return last }

func (w *world) after(delay float64, run func()) { heap.Push(&w.events, event{w.now + delay, run}) }

func (w *world) oneWay() float64 { return w.trip * (0.25 + w.random.Float64()/2) }

func tokenBucket(size float64, perSecond func(now float64) float64) func(*world) float64 {
	level, at := size, 0.0
	return func(w *world) float64 {
		if level, at = min(size, level+(w.now-at)*perSecond(w.now)), w.now; level < 1 {
			return (1 - level) / perSecond(w.now)
		}
		level--
		return 0
	}
}

func steady(perSecond float64) func(float64) float64 {
	return func(float64) float64 { return perSecond }
}

func changing(before, at, after float64) func(float64) float64 {
	return func(now float64) float64 {
		if now < at {
			return before
		}
		return after
	}
}

func slidingLog(size int, length float64) func(*world) float64 {
	var log []float64
	return func(w *world) float64 {
		for len(log) > 0 && log[0] <= w.now {
			log = log[1:]
		}
		if len(log) == size {
			return log[0] - w.now
		}
		log = append(log, w.now+length)
		return 0
	}
}

func fixedWindow(size int, length float64) func(*world) float64 {
	used, end := 0, -1.0
	return func(w *world) float64 {
		if end < 0 {
			end = length * (0.1 + 0.9*w.random.Float64())
		}
		for w.now >= end {
			used, end = 0, end+length
		}
		if used == size {
			return end - w.now
		}
		used++
		return 0
	}
}

func atMostOpen(most int) func(*world) float64 {
	return func(w *world) float64 { return float64(max(0, w.open+1-most)) }
}

// serve decides a request, and returns the time for which it holds it.
func (w *world) serve(bad bool) (outcome limit.Outcome, held float64) {
	outcome.Result = limit.Refused
	if bad {
		outcome.RetryAfter = limit.Seconds(w.badWait)
		return outcome, 0
	}
	if w.random.Float64() < w.noise {
		return outcome, 0
	}
	wait := w.bannedUntil - w.now
	if wait <= 0 {
		if wait = w.admits(w); wait == 0 {
			w.open++
			held = w.work * (0.5 + w.random.Float64())
			if w.even {
				held = w.work
			}
			w.after(held, func() { w.open-- })
			return limit.Outcome{Succeeded: true}, held
		}
		if w.ban > 0 {
			w.bans, w.bannedUntil, wait = w.bans+1, w.now+w.ban, w.ban
		}
	} else if w.extends {
		w.bannedUntil, wait = w.now+w.ban, w.ban
	}
	if w.refused++; w.tells {
		outcome.RetryAfter = limit.Seconds(math.Ceil(wait))
	}
	if w.overloads {
		outcome = limit.Outcome{Failed: true, Overloaded: true}
	}
	return outcome, 0
}

type job struct {
	attempts int
	history  limit.History
}

// play returns when the last good call ended, or +Inf if that takes too long.
func (w *world) play(seed uint64) float64 {
	const patience = 100_000
	w.random = rand.New(rand.NewPCG(seed, 7))
	w.config.WaitLimit, w.config.Slack = 900, 0.025
	if w.config.Rate == 0 {
		w.config.Ramp = limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: 1, Provisional: true}
	}
	var (
		set                         = limitset.New(0, &w.config)
		queue                       []*job
		started, answered, refusing uint64
		wakeAt                      float64
		dispatch, begin             func()
	)
	enqueue := func(j *job) {
		at, _ := slices.BinarySearchFunc(queue, j, func(a, b *job) int { return cmp.Compare(a.history.Call, b.history.Call) })
		queue = slices.Insert(queue, at, j)
	}
	begin = func() { started++; enqueue(&job{history: limit.History{Call: started}}) }
	send := func(j *job, ticket limit.Ticket) {
		bad := w.badEvery > 0 && int(j.history.Call)%w.badEvery == 0
		w.after(w.oneWay(), func() {
			outcome, held := w.serve(bad)
			w.after(held+w.oneWay(), func() {
				now := limit.Instant(w.now)
				outcome.RoundTrip = now.Sub(ticket.At)
				if outcome.Succeeded {
					answered, refusing = answered+1, 0
				} else {
					refusing++
					outcome.PassedOver = j.history.Refused(now, answered)
					backoff := min(30, 0.25*math.Exp2(float64(j.attempts))) * (0.5 + w.random.Float64())
					w.after(max(float64(outcome.RetryAfter)+backoff, float64(j.history.NotBefore)-w.now), func() { enqueue(j); dispatch() })
				}
				// A bad call does not keep its worker.
				if j.attempts++; outcome.Succeeded || bad && j.attempts == 1 {
					begin()
				}
				set.Observe(now, ticket, outcome)
				dispatch()
			})
		})
	}
	dispatch = func() {
		for len(queue) > 0 {
			next := queue[0]
			if refusing >= 3 {
				next = slices.MinFunc(queue, func(a, b *job) int { return cmp.Compare(a.history.Refusals(), b.history.Refusals()) })
			}
			demand := limit.Demand{Call: next.history.Call, Backlog: len(queue), Priority: limit.Normal}
			if wait := float64(set.Check(limit.Instant(w.now), demand).Wait); wait > 0 {
				if due := w.now + wait + 1e-9; wait < patience && (wakeAt <= w.now+1e-10 || due < wakeAt-1e-6) {
					wakeAt = due
					w.after(wait+1e-9, dispatch)
				}
				return
			}
			at := slices.Index(queue, next)
			queue = slices.Delete(queue, at, at+1)
			send(next, set.Spend(limit.Instant(w.now), demand))
		}
	}
	for range w.workers {
		begin()
	}
	for dispatch(); int(answered) < w.calls; {
		if len(w.events) == 0 || w.now > patience {
			return math.Inf(1)
		}
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.run()
	}
	return w.now
}
