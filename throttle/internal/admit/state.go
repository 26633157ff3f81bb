package admit

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

// State describes one scope.
type State struct {
	Scope, Host string
	limit.Status
	// Queued counts the attempts that this scope holds up. HeldBy says why,
	// HeldFor how long the first is known to wait yet, and QueueTime the forecast for the last.
	Queued             int
	HeldBy             limit.Cause
	HeldFor, QueueTime limit.Seconds
	// These count each attempt under one of its scopes only.
	InFlight      int
	Sent, Refused int64
}

func (g *Gate) stateOf(now limit.Instant, s *scope) State {
	state := State{Scope: s.label, Host: s.host, Status: limit.Unlimited, Queued: s.queue.attempts(), InFlight: s.inFlight, Sent: s.sent, Refused: s.refused}
	if s.limiter != nil {
		state.Status = s.limiter.Status(now)
	}
	if state.Queued > 0 {
		state.HeldBy, state.HeldFor, state.QueueTime = s.hold.Cause, s.holdLeft(now), s.turnIn(now, state.Queued-1)
	}
	return state
}

// States describes every scope that has a limiter or a queue, in no order.
func (g *Gate) States() []State {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, states := g.Now(), make([]State, 0, len(g.scopes))
	for _, s := range g.scopes {
		if s.limiter != nil || !s.queue.empty() {
			states = append(states, g.stateOf(now, s))
		}
	}
	return states
}

// Busy describes the scopes that hold up calls or have some in flight, in no
// order. It visits no others.
func (g *Gate) Busy() (states []State) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, seen := g.Now(), map[*scope]bool{}
	for a := g.latest; a != nil; a = a.earlier {
		s := a.principal()
		if a.phase == waiting {
			s = a.line.heldBy
		}
		if !seen[s] {
			seen[s], states = true, append(states, g.stateOf(now, s))
		}
	}
	return states
}

// Queued counts the attempts in all the queues.
func (g *Gate) Queued() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.queued
}

// Forecast is how long that many more calls should take on the scopes of the
// latest attempt or, before the first, under the given limits.
func (g *Gate) Forecast(calls int, fresh *limit.Config) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.Now()
	if g.lastUsed[0] == nil {
		return set.New(now, fresh).Forecast(now, calls).Duration()
	}
	var longest limit.Seconds
	for _, s := range g.lastUsed {
		if s != nil && s.limiter != nil {
			longest = max(longest, s.limiter.Forecast(now, calls))
		}
	}
	return longest.Duration()
}
