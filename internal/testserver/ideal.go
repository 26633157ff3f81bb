package testserver

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// Demand describes a job to Ideal.
type Demand struct {
	Account string
	Calls   int
	// Request builds the nth call. It is needed where calls differ in their limits, cost or work.
	Request func(n int) *http.Request
	// Workers take the calls in order, and each waits for its call's answer. Zero means any number.
	Workers int
	// Offered is how many calls become ready each second. Zero means all at once.
	Offered float64
	// Burst is how many of them become ready together.
	Burst int
	// Others is how many requests a second another service adds to the account.
	Others float64
	// Pauses are times at which nothing may be sent.
	Pauses []Period
}

// Ideal is how long the job would take, starting now, for a client that sees
// the server's counters and sends each call at the first instant that it fits.
// It changes nothing.
func (s *Server) Ideal(job Demand) time.Duration { return s.Rehearse(job).Took }

// Best is how the ideal client does. Latency is the mean time from a call's being ready to its answer.
type Best struct{ Took, Latency time.Duration }

// ReadyAt is when the nth call becomes ready, counted from the job's start.
func (d Demand) ReadyAt(n int) time.Duration {
	if d.Offered == 0 {
		return 0
	}
	return seconds(float64(n-n%max(1, d.Burst)) / d.Offered)
}

// Rehearse is Ideal with a fuller account.
func (s *Server) Rehearse(job Demand) Best {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := rehearsal{
		Demand: job, server: s, book: s.book.clone(), random: rand.New(rand.NewPCG(s.options.Seed, 4)),
		start: time.Since(s.started) + s.options.Latency/2, idle: cmp.Or(job.Workers, job.Calls),
		plain: s.plainClaims(job.Account),
	}
	r.end = r.start
	for now := r.start; r.sent < r.Calls; {
		if now >= forever {
			panic("testserver: the job has a call that can never be admitted")
		}
		now = max(now+1, r.step(now))
	}
	return Best{r.end - r.start, seconds(r.latencies / float64(max(1, r.Calls)))}
}

// rehearsal is the ideal client's run. Its times count from the server's start.
type rehearsal struct {
	Demand
	server     *Server
	book       *book
	random     *rand.Rand
	plain      []claim
	start, end time.Duration
	latencies  float64 // in seconds, summed

	idle, taken, sent, others int
	busy                      agenda[struct{}]
	// lines holds the waiting calls, one line for each set of counters.
	lines [][]*incoming
}

// step sends all that fits at this instant, and returns when more might.
func (r *rehearsal) step(now time.Duration) (next time.Duration) {
	for _, pause := range r.Pauses {
		if pause.holds(now) {
			return pause.Until
		}
	}
	instant := r.book.started.Add(now)
	r.book.advance(instant)
	next = min(r.serveOthers(now), r.takeCalls(now))
	// The lines take turns, so that none is left to run alone at the end.
	for progress := true; progress; {
		progress = false
		for i, line := range r.lines {
			if len(line) == 0 {
				continue
			}
			// It does its own queueing, which costs no time.
			if obstacle, soonest, delay := r.book.obstacle(instant, line[0].claims); obstacle != nil || delay > 0 {
				next = min(next, now+max(soonest, delay))
				continue
			}
			if progress = true; r.send(now, line[0]) {
				r.lines[i] = line[1:]
			}
		}
	}
	slices.SortStableFunc(r.lines, func(a, b []*incoming) int { return len(b) - len(a) })
	if r.Workers > 0 && r.taken < r.Calls {
		next = min(next, r.busy.next())
	}
	return min(next, r.book.next())
}

// serveOthers lets the other service go first.
func (r *rehearsal) serveOthers(now time.Duration) (next time.Duration) {
	for instant := r.book.started.Add(now); r.Others > 0; r.others++ {
		if due := r.start + seconds(float64(r.others)/r.Others); due > now {
			return due
		}
		if obstacle, soonest, _ := r.book.obstacle(instant, r.plain); obstacle != nil {
			return now + soonest
		}
		r.book.admit(instant, r.plain, 0)
	}
	return never
}

// takeCalls gives each idle worker a call, and returns when the next is offered.
func (r *rehearsal) takeCalls(now time.Duration) (next time.Duration) {
	for ; r.busy.next() <= now; r.idle++ {
		r.busy.pop()
	}
	alike := &incoming{claims: r.plain, work: r.server.options.Work.at(0.5)}
	differ := r.Request != nil && (r.server.api.claims != nil || r.server.options.Work != Span{})
	for ; r.idle > 0 && r.taken < r.Calls; r.idle, r.taken = r.idle-1, r.taken+1 {
		if due := r.start + r.ReadyAt(r.taken); due > now {
			return due
		}
		call := alike
		if differ {
			req := r.Request(r.taken)
			body, _ := readBody(req)
			call = r.server.receive(req, body, r.taken)
		}
		r.join(call)
	}
	return never
}

func (r *rehearsal) join(call *incoming) {
	sameCounter := func(a, b claim) bool { return a.name == b.name && a.owner == b.owner }
	for i, line := range r.lines {
		if len(line) > 0 && (line[0] == call || slices.EqualFunc(line[0].claims, call.claims, sameCounter)) {
			r.lines[i] = append(line, call)
			return
		}
	}
	r.lines = append(slices.DeleteFunc(r.lines, func(line []*incoming) bool { return len(line) == 0 }), []*incoming{call})
}

// send says whether the call is done with, which it is not if noise wasted its token.
func (r *rehearsal) send(now time.Duration, call *incoming) bool {
	instant, options := r.book.started.Add(now), &r.server.options
	if noise := options.Noise; noise.Charged && noise.strikes(now, r.random) {
		r.book.admit(instant, call.claims, 0)
		return false
	}
	r.book.admit(instant, call.claims, call.work)
	answered := now + call.work + options.Latency
	if r.Workers > 0 {
		r.busy.add(answered, struct{}{})
	}
	r.latencies += (answered - r.start - r.ReadyAt(r.sent)).Seconds()
	r.sent, r.end = r.sent+1, max(r.end, answered)
	return true
}
