package admit

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Config.OnHold hears when a scope has held calls for one cause for a second,
// when the figures behind that have moved far, and when calls go freely again.

const (
	// NotableHold is the longest hold that counts as ordinary pacing.
	NotableHold limit.Seconds = 1
	// newsGap is the time between two looks at the figures of one cause.
	newsGap limit.Seconds = 5
	// A limit is news when it has doubled or halved, and the part that others spend when it has moved by a fifth.
	notableFactor, notableShare = 2, 0.2
	// freeAfter with no call held, the hold is over. Shorter gaps are those between bursts.
	freeAfter limit.Seconds = 10
)

// told is what was last said of a scope. The cause is empty while calls go freely.
type told struct {
	cause         limit.Cause
	limit, others float64
	lookedAt      limit.Instant
}

// noteHold records why the head of a scope's queue waits.
func (g *Gate) noteHold(now limit.Instant, s *scope, hold limit.Hold) {
	if idle := s.hold.Wait == 0 && now > s.heldAt.Add(NotableHold); idle || hold.Cause != s.hold.Cause {
		s.heldSince = now
	}
	s.hold, s.heldAt = hold, now
	known := hold.Cause == s.told.cause
	if g.config.OnHold == nil || now.Sub(s.heldSince)+s.holdLeft(now) < NotableHold || known && now < s.told.lookedAt.Add(newsGap) {
		return
	}
	s.told.lookedAt = now
	state := g.stateOf(now, s)
	moved := max(state.Limit, s.told.limit) > notableFactor*min(state.Limit, s.told.limit)
	if !known || moved || math.Abs(state.Others-s.told.others) >= notableShare {
		s.told = told{hold.Cause, state.Limit, state.Others, now}
		g.tell(state)
	}
}

// noteFree records that a call has passed a scope with no wait.
func (g *Gate) noteFree(now limit.Instant, s *scope) {
	if s.hold.Cause = ""; s.told.cause != "" && now > s.heldAt.Add(freeAfter) {
		s.told = told{}
		g.tell(g.stateOf(now, s))
	}
}

// tell runs the hook on a goroutine of its own, since a hold can begin while every caller is waiting.
func (g *Gate) tell(state State) {
	if g.news = append(g.news, state); len(g.news) > 1 {
		return
	}
	go func() {
		for more := true; more; {
			g.config.OnHold(state)
			g.mu.Lock()
			if g.news = g.news[1:]; len(g.news) > 0 {
				state = g.news[0]
			} else {
				more = false
			}
			g.mu.Unlock()
		}
	}()
}
