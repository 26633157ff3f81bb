package testserver

import "slices"

// Write is one entry in the ledger of what was applied.
type Write struct {
	Account, Method, URI, Key, Body string
}

// Stats counts what a server has seen.
type Stats struct {
	Requests int
	Refused  int // by a limiter or a ban
	Spurious int // turned away by a nuisance
	Bans     int
	Applied  int // writes that took effect
	Replayed int // writes answered from the idempotency store
	Early    int // retries that came before their Retry-After
}

// Second is one second of a server's history.
type Second struct {
	Requests, Refused int
	Spurious          int
	Allowed           float64 // the sustained rate that the limit allowed
}

// Accepted is how many of the second's requests went through.
func (s Second) Accepted() int { return s.Requests - s.Refused - s.Spurious }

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
