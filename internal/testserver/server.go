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
