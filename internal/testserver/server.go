// Package testserver imitates rate-limited APIs from their published rules. It
// shares no limit arithmetic with the client, so that one can check the other.
package testserver

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

const maxBody = 1 << 20

// Options are the conditions that a server runs under.
type Options struct {
	// Latency is the mean round trip. Each direction varies by half.
	Latency time.Duration
	Faults  Faults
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
}

// Write is one entry in the ledger of what was applied.
type Write struct {
	Account, Method, URI, Key, Body string
}

// Stats counts what a server has seen.
type Stats struct {
	Requests int
	Refused  int
	Applied  int // writes that took effect
	Replayed int // writes answered from the idempotency store
	Early    int // retries that came before their Retry-After
}

// Second is one second of a server's history.
type Second struct {
	Requests, Refused int
	Allowed           float64 // the sustained rate that the limit allowed
}

// Server is an http.Handler for one imitated API.
type Server struct {
	api     api
	options Options
	started time.Time

	mu        sync.Mutex
	random    *rand.Rand
	limiters  map[string]limiter
	notBefore map[Write]time.Time
	keys      map[storedKey]*storedWrite
	ledger    []Write
	stats     Stats
	history   []Second
}

// api is what differs between providers.
type api struct {
	newLimiter func(started time.Time) limiter
	// account names the limiter that a request is counted against.
	account func(*http.Request) string
	// screen answers, free of charge, a request that never reaches the limiter.
	screen func(*http.Request, []byte) *reply
	// validate answers an admitted request that cannot be applied.
	validate func(*http.Request, []byte) *reply
	refuse   func(decision) *reply
	// announce adds the limit's headers to a reply.
	announce    func(*http.Request, *reply, decision)
	honoursKeys bool
}

func newServer(a api, options Options) *Server {
	return &Server{
		api:       a,
		options:   options,
		started:   time.Now(),
		random:    rand.New(rand.NewPCG(options.Seed, 1)),
		limiters:  map[string]limiter{},
		notBefore: map[Write]time.Time{},
		keys:      map[storedKey]*storedWrite{},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.travel()
	answer := s.handle(r, body)
	s.travel()
	if answer.hang {
		<-r.Context().Done()
	}
	if answer.hang || answer.lost {
		panic(http.ErrAbortHandler)
	}
	answer.writeTo(w)
}

func (s *Server) travel() {
	if s.options.Latency == 0 {
		return
	}
	s.mu.Lock()
	share := 0.25 + s.random.Float64()/2
	s.mu.Unlock()
	time.Sleep(time.Duration(share * float64(s.options.Latency)))
}

func (s *Server) handle(r *http.Request, body []byte) *reply {
	write := Write{Method: r.Method, URI: r.URL.RequestURI(), Key: r.Header.Get("Idempotency-Key"), Body: string(body)}
	if s.api.account != nil {
		write.Account = s.api.account(r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.stats.Requests++
	if s.api.screen != nil {
		if answer := s.api.screen(r, body); answer != nil {
			return answer
		}
	}
	if now.Before(s.notBefore[write]) {
		s.stats.Early++
	}
	delete(s.notBefore, write)

	verdict := s.limiter(write.Account).take(now)
	s.record(now, verdict)
	var answer *reply
	if verdict.admitted {
		answer = s.process(r, body, write)
	} else {
		answer = s.api.refuse(verdict)
		if !s.options.NoLedger {
			s.notBefore[write] = now.Add(answer.retryAfter())
		}
	}
	answer.header.Set("Date", now.UTC().Format(http.TimeFormat))
	if s.api.announce != nil {
		s.api.announce(r, answer, verdict)
	}
	return answer
}

func (s *Server) limiter(account string) limiter {
	if s.limiters[account] == nil {
		s.limiters[account] = s.api.newLimiter(s.started)
	}
	return s.limiters[account]
}

func (s *Server) record(now time.Time, verdict decision) {
	index := int(now.Sub(s.started) / time.Second)
	for len(s.history) <= index {
		s.history = append(s.history, Second{Allowed: verdict.rate})
	}
	s.history[index].Requests++
	if !verdict.admitted {
		s.history[index].Refused++
		s.stats.Refused++
	}
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Ledger returns every write that took effect, in order.
func (s *Server) Ledger() []Write {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ledger)
}

// History returns one entry for each second since the server started.
func (s *Server) History() []Second {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.history)
}
