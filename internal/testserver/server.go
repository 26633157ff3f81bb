// Package testserver imitates rate-limited APIs from their published rules. It
// shares no limit arithmetic with the client, so that one can check the other.
package testserver

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"
)

const maxBody = 1 << 20

// Options are the conditions that a server runs under.
type Options struct {
	// Latency is the mean round trip. Each direction varies by half.
	Latency time.Duration
	// Work is how long the server spends on a request that it admitted.
	Work   Span
	Faults Faults
	Nuisances
	// Changes come in order of time.
	Changes []Change
	Seed    uint64
	// NoLedger keeps counts only, so that memory stays flat. Keys are then forgotten too.
	NoLedger bool
}

// Faults are probabilities, each drawn for a request that the limiter admitted.
type Faults struct {
	LoseReply float64 // applied, then the connection drops
	FailAfter float64 // applied, then 502
	Fail      float64 // 503, not applied
	Hang      float64 // no answer until the client leaves, not applied
	// LoseEvery loses the reply to one in that many of the requests that apply something.
	LoseEvery int
}

// Server is an http.Handler for one imitated API.
type Server struct {
	api     api
	options Options
	started time.Time
	// front, if set, is middleware that does the limiting.
	front http.Handler

	mu        sync.Mutex
	random    *rand.Rand
	book      *book
	plain     map[string][]claim
	bans      map[string]*sentence
	date      dateLine
	notBefore map[Write]time.Time
	keys      map[storedKey]*storedWrite
	ledger    []Write
	stats     Stats
	applying  int
	history   []Second
}

// api is what differs between providers.
type api struct {
	newLimiter func(started time.Time) limiter
	// account names the limiter that a request is counted against.
	account        func(*http.Request) string
	ban            Ban
	countsRefusals bool
	// bannedUntil starts every account under a ban.
	bannedUntil time.Time
	// claims lists a request's limits, in place of the account's one.
	claims func(*incoming) []claim
	// screen answers, free of charge, a request that never reaches the limiter.
	screen func(*http.Request, []byte) *reply
	// bulk answers a request that holds many writes, and returns those that it applies.
	bulk func(*http.Request, []byte) (*reply, []json.RawMessage)
	// validate answers an admitted request that cannot be applied.
	validate func(*http.Request, []byte) *reply
	refuse   func(decision) *reply
	// succeed dresses the reply to a request that went through, and noise makes the reply to one that Noise struck.
	succeed func(*incoming, *reply)
	noise   func() *reply
	// readsLate states the counters as they are after the work, not before.
	readsLate bool
	// announce adds the limit's headers to a reply.
	announce    func(*http.Request, *reply, decision)
	honoursKeys bool
	// skew is how far the Date header is ahead, and shuffles gives each request a random turn.
	skew     time.Duration
	shuffles bool
	// timeout is when a gateway stops waiting for the work, and answers 504.
	timeout time.Duration
}

func newServer(a api, options Options) *Server {
	started := time.Now()
	return &Server{
		api:       a,
		options:   options,
		started:   started,
		random:    rand.New(rand.NewPCG(options.Seed, 1)),
		book:      newBook(started, options.Changes),
		plain:     map[string][]claim{},
		bans:      map[string]*sentence{},
		notBefore: map[Write]time.Time{},
		keys:      map[storedKey]*storedWrite{},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(r)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	luck := s.luckOf(r, body)
	// A request that has left arrives, even if its caller does not wait.
	pause(r.Context(), s.travel(luck))
	if s.front != nil {
		s.serveBehind(w, r, body)
		pause(r.Context(), s.travel(luck))
		return
	}
	answer := s.handle(r, body, luck)
	if !pause(r.Context(), answer.work) {
		panic(http.ErrAbortHandler)
	}
	if answer.finish != nil {
		answer.finish()
	}
	pause(r.Context(), s.travel(luck))
	if answer.hang {
		<-r.Context().Done()
	}
	if answer.hang || answer.lost {
		panic(http.ErrAbortHandler)
	}
	answer.writeTo(r.Context(), w)
}

// pause says whether the caller stayed to its end.
func pause(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// luckOf gives a request its own draws, so that requests that leave at one instant
// do not race for them. With no latency the clock may stand still, and they share a stream.
func (s *Server) luckOf(r *http.Request, body []byte) *rand.Rand {
	if s.options.Latency == 0 {
		return s.random
	}
	return rand.New(rand.NewPCG(s.options.Seed^fingerprint(r, body), uint64(time.Now().UnixNano())))
}

// travel draws the time of one direction.
func (s *Server) travel(luck *rand.Rand) time.Duration {
	if s.options.Latency == 0 {
		return 0
	}
	return time.Duration((0.25 + luck.Float64()/2) * float64(s.options.Latency))
}

func (s *Server) handle(r *http.Request, body []byte, luck *rand.Rand) *reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.stats.Requests++
	if s.api.screen != nil {
		if answer := s.api.screen(r, body); answer != nil {
			return answer
		}
	}
	turn := s.stats.Requests
	if s.api.shuffles {
		turn = luck.Int()
	}
	call := s.receive(r, body, turn)
	call.luck = luck
	s.noteEarly(now, call.Write)
	s.book.advance(now)
	answer := s.answer(now, call)
	if wait := answer.retryAfter(); wait > 0 && !s.options.NoLedger {
		s.notBefore[call.Write] = now.Add(wait)
	}
	if answer.header["Date"] == nil {
		answer.header["Date"] = s.date.at(now.Add(answer.work + s.api.skew))
	}
	return answer
}

// noteEarly counts a request that comes before its own Retry-After is over.
func (s *Server) noteEarly(now time.Time, write Write) {
	if now.Before(s.notBefore[write]) {
		s.stats.Early++
	}
	delete(s.notBefore, write)
}

func (s *Server) answer(now time.Time, call *incoming) *reply {
	at := now.Sub(s.started)
	if answer := s.nuisance(at, call); answer != nil {
		s.record(at, 0).Spurious++
		s.stats.Spurious++
		return answer
	}
	verdict, wasted := s.decide(now, call)
	second := s.record(at, verdict.rate)
	var answer *reply
	switch {
	case wasted:
		second.Spurious++
		s.stats.Spurious++
		answer = s.noise()
	case !verdict.admitted:
		second.Refused++
		s.stats.Refused++
		answer = s.api.refuse(verdict)
	case s.api.timeout > 0 && verdict.delay+call.work > s.api.timeout:
		second.Refused++
		s.stats.Refused++
		s.process(call)
		answer = gatewayPage(http.StatusGatewayTimeout)
		answer.work = s.api.timeout
	default:
		answer = s.process(call)
		if answer.work = verdict.delay + call.work; s.api.succeed != nil && answer.status == http.StatusOK {
			s.api.succeed(call, answer)
		}
	}
	switch {
	case s.api.announce == nil:
	case s.api.readsLate && answer.work > 0 && answer.parts == nil:
		answer.finish = func() { s.announceLate(call, answer) }
	default:
		s.misstate(at, &verdict)
		s.api.announce(call.request, answer, verdict)
	}
	return answer
}

// decide puts a request to its limits. It is wasted if noise strikes once they have admitted it.
func (s *Server) decide(now time.Time, call *incoming) (verdict decision, wasted bool) {
	obstacle, _, delay := s.book.obstacle(now, call.claims)
	ban := s.serving(now, call.Account)
	switch {
	case ban != nil:
	case obstacle != nil:
		if s.book.refuse(now, call.claims); obstacle.ban.For > 0 {
			ban = s.impose(now, call.Account, obstacle)
		}
	case s.options.Noise.Charged && s.options.Noise.strikes(now.Sub(s.started), call.luck):
		s.book.admit(now, call.claims, 0)
		wasted = true
	default:
		s.book.admit(now, call.claims, call.work)
	}
	verdict = s.book.read(now, call.claims, obstacle)
	if verdict.call, verdict.delay = call, delay; ban != nil {
		verdict.admitted, verdict.banned, verdict.name, verdict.wait = false, true, ban.name, ban.until.Sub(now)
	}
	return verdict, wasted
}

func (s *Server) announceLate(call *incoming, answer *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.book.advance(now)
	verdict := s.book.read(now, call.claims, nil)
	verdict.call = call
	s.api.announce(call.request, answer, verdict)
}

// record counts a request in its second.
func (s *Server) record(at time.Duration, allowed float64) *Second {
	index := int(at / time.Second)
	for len(s.history) <= index {
		s.history = append(s.history, Second{Allowed: allowed})
	}
	s.history[index].Requests++
	return &s.history[index]
}
