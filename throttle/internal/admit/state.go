package admit

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// State describes one scope.
type State struct {
	Scope, Host string
	limit.Status
	// Queued counts the attempts that this scope holds up. HeldBy says why, and
	// HeldUntil when that may change, if it is a matter of time.
	Queued    int
	HeldBy    limit.Cause
	HeldUntil time.Time
	// These count each attempt under one of its scopes only.
	InFlight      int
	Sent, Refused int64
}

// States describes every scope that has a limiter, in no order.
func (g *Gate) States() []State {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, states := g.Now(), make([]State, 0, len(g.scopes))
	for _, s := range g.scopes {
		if s.limiter == nil && s.queue.empty() {
			continue
		}
		state := State{Scope: s.label, Host: s.host, Status: limit.Unlimited, Queued: s.queue.attempts(), InFlight: s.inFlight, Sent: s.sent, Refused: s.refused}
		if s.limiter != nil {
			state.Status = s.limiter.Status(now)
		}
		if state.Queued > 0 {
			if state.HeldBy = s.hold.Cause; s.hold.Wait != limit.Forever {
				state.HeldUntil = g.timeOf(s.heldAt.Add(s.hold.Wait))
			}
		}
		states = append(states, state)
	}
	return states
}

// Forecast is how long that many more calls should take on the scopes of the
// latest attempt or, before the first, under the given limits.
func (g *Gate) Forecast(calls int, fresh *limit.Config) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.Now()
	if g.lastUsed[0] == nil {
		return limit.NewSet(now, fresh).Forecast(now, calls).Duration()
	}
	var longest limit.Seconds
	for _, s := range g.lastUsed {
		if s != nil && s.limiter != nil {
			longest = max(longest, s.limiter.Forecast(now, calls))
		}
	}
	return longest.Duration()
}
