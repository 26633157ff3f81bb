package learn

import (
	"cmp"
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	trip limit.Seconds = 0.06
	// start is away from time zero, as a real clock is.
	start limit.Instant = 1000
	// spacing stands in for the ramp.
	spacing limit.Seconds = 0.01
)

// reply is what a server does with a request. The zero reply accepts it at once.
type reply struct {
	refused, failed bool
	wait, work      limit.Seconds
}

// server is given the seconds since the start.
type server func(at float64) reply

type request struct {
	reply
	ticket limit.Ticket
	back   limit.Instant
}

// rig drives a learner by hand, or with a backlog against a server. It draws nothing at random.
type rig struct {
	Learner
	now     limit.Instant
	traffic limit.Traffic
	config  limit.Config
	workers float64
	open    []request
	// accepted and turnedAway hold when each such request left, in seconds since the start.
	accepted, turnedAway []float64
	// each, if set, follows every outcome.
	each func()
}

func newRig() *rig {
	r := &rig{now: start, config: limit.Config{WaitLimit: 900}, workers: 200}
	r.Attach(&r.config, &r.traffic)
	return r
}

// pacedRig has measured a rate, and is at the start of a long trial.
func pacedRig(perSecond float64) *rig {
	r := newRig()
	r.Learner = FromRate(start, perSecond)
	r.Attach(&r.config, &r.traffic)
	return r
}

func (r *rig) elapsed() float64 { return float64(r.now - start) }

func (r *rig) supply() limit.Supply { return r.Supply(r.now, limit.Demand{}) }

// leave sends a request now, as a call of its own.
func (r *rig) leave() limit.Ticket {
	ticket := limit.Ticket{At: r.now, Number: r.traffic.Sent, Open: r.traffic.InFlight, Demand: limit.Demand{Call: uint64(r.traffic.Sent) + 1}}
	r.Spend(r.now, 1, ticket.Demand)
	r.traffic.Sent, r.traffic.InFlight = r.traffic.Sent+1, r.traffic.InFlight+1
	return ticket
}

func (r *rig) hear(ticket limit.Ticket, outcome limit.Outcome) {
	outcome.RoundTrip = r.now.Sub(ticket.At)
	if r.traffic.Count(outcome); outcome.Result == limit.Refused || outcome.Failed {
		r.Refused(r.now, ticket, outcome)
	} else {
		r.Answered(r.now, ticket, outcome.RoundTrip)
	}
	if r.each != nil {
		r.each()
	}
}

var refusal, answer = limit.Outcome{Result: limit.Refused}, limit.Outcome{}

// calls makes one call after another, each as soon as it is admitted.
func (r *rig) calls(outcomes ...limit.Outcome) {
	for _, outcome := range outcomes {
		for s := r.supply(); s.Room < 1; s = r.supply() {
			r.now = r.now.Add(s.Wait + limit.Epsilon)
		}
		ticket := r.leave()
		r.now = r.now.Add(trip)
		r.hear(ticket, outcome)
	}
}

// run keeps a backlog until that many seconds from the start.
func (r *rig) run(until float64, serve server) { r.send(math.MaxInt, until, serve) }

// send makes that many requests as soon as it may, and lets the time run to until.
func (r *rig) send(requests int, until float64, serve server) {
	for ready, end := r.now, start+limit.Instant(until); r.now < end; {
		for len(r.open) > 0 && r.open[0].back <= r.now {
			done := r.open[0]
			r.open = r.open[1:]
			outcome := limit.Outcome{Failed: done.failed, RetryAfter: done.wait}
			if done.refused {
				outcome.Result = limit.Refused
			}
			r.hear(done.ticket, outcome)
		}
		next := end
		switch s := r.supply(); {
		case requests == 0 || r.traffic.InFlight >= r.workers:
		case s.Room < 1:
			next = min(next, r.now.Add(s.Wait+limit.Epsilon))
		case r.now < ready:
			next = min(next, ready)
		default:
			r.dispatch(serve(r.elapsed()))
			requests, ready, next = requests-1, r.now.Add(spacing), r.now
		}
		if len(r.open) > 0 {
			next = min(next, r.open[0].back)
		}
		r.now = next
	}
}

func (r *rig) dispatch(what reply) {
	if what.refused || what.failed {
		r.turnedAway = append(r.turnedAway, r.elapsed())
	} else {
		r.accepted = append(r.accepted, r.elapsed())
	}
	r.open = append(r.open, request{what, r.leave(), r.now.Add(trip + what.work)})
	slices.SortStableFunc(r.open, func(a, b request) int { return cmp.Compare(a.back, b.back) })
}

func between(times []float64, from, to float64) []float64 {
	i, _ := slices.BinarySearch(times, from)
	j, _ := slices.BinarySearch(times, to)
	return times[i:j]
}

func (r *rig) acceptedRate(from, to float64) float64 {
	return float64(len(between(r.accepted, from, to))) / (to - from)
}

func welcoming(float64) reply { return reply{} }

func bucket(depth, perSecond float64) server {
	tokens, last := depth, 0.0
	return func(at float64) reply {
		if tokens, last = min(depth, tokens+(at-last)*perSecond), at; tokens < 1 {
			return reply{refused: true}
		}
		tokens--
		return reply{}
	}
}

// window opens with the first request after the last has ended.
func window(calls int, length float64) server {
	used, ends := 0, 0.0
	return func(at float64) reply {
		if at >= ends {
			used, ends = 0, at+length
		}
		used++
		return reply{refused: used > calls}
	}
}

// during replaces a server between two moments.
func (s server) during(from, to float64, instead server) server {
	return func(at float64) reply {
		if at >= from && at < to {
			return instead(at)
		}
		return s(at)
	}
}

// working makes every accepted request take that long.
func (s server) working(work limit.Seconds) server {
	return func(at float64) reply {
		what := s(at)
		if !what.refused {
			what.work = work
		}
		return what
	}
}

func always(what reply) server { return func(float64) reply { return what } }

var refusing = always(reply{refused: true})
