package admit

import (
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Reroute asks for the claims again, of every attempt that shares a host or a
// user's name with the given scope. A waiting attempt moves to its new line. One
// in flight joins its new scopes, so that they count it before it is answered.
// If from is set, it hands what it has learned to the scope named to.
func (g *Gate) Reroute(near, from, to Name) {
	g.rerouting.Lock()
	defer g.rerouting.Unlock()

	var attempts []*Attempt
	g.mu.Lock()
	for a := g.latest; a != nil; a = a.earlier {
		if a.stakes[0].scope.name.root() == near.root() {
			a.pins++
			attempts = append(attempts, a)
		}
	}
	g.mu.Unlock()

	// A claim's cost may take a look at the request's body, so no lock is held.
	claims := make([][]Claim, len(attempts))
	for i, a := range attempts {
		claims[i] = a.Request.Claims(nil)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.Now()
	// Not at once: the response that changed the routing is yet to be reported.
	touch := func(s *scope) { g.wakeIn(s, settleTime) }
	for i, a := range slices.Backward(attempts) {
		switch a.pins--; {
		case len(claims[i]) == 0:
		case a.phase == inFlight:
			g.join(now, a, claims[i])
		case a.phase == waiting:
			touch(g.dequeue(a))
			a.countWaiting(-1)
			a.unstake()
			g.stake(now, a, claims[i])
			touch(g.enqueue(a))
		}
	}
	if giver, taker := g.scopes[from], g.scopes[to]; from != to && giver != nil {
		if taker == nil {
			// No attempt needs it yet, and it has only a part of the giver's requests.
			limits := &limit.Config{WaitLimit: giver.limits.WaitLimit, Slack: giver.limits.Slack}
			taker = g.scopeFor(now, Claim{Name: to, Rules: &Rules{Limits: limits}}, giver.host)
		}
		if own, isLocal := giver.limiter.(local); isLocal {
			own.HandOver(now, taker.limiter.(local).Set)
		}
		touch(giver)
		touch(taker)
	}
}

// settleTime is ample for the Report that follows a Reroute.
const settleTime limit.Seconds = 0.001

// join leaves an attempt in its old scopes, which hear only that it was answered.
func (g *Gate) join(now limit.Instant, a *Attempt, claims []Claim) {
	a.principal().inFlight--
	for i := range a.stakes {
		a.stakes[i].role = 0
	}
	for _, claim := range claims {
		s := g.scopeFor(now, claim, a.Host)
		i := slices.IndexFunc(a.stakes, func(held stake) bool { return held.scope == s })
		if i < 0 {
			i, a.stakes = len(a.stakes), append(a.stakes, stake{scope: s, cost: claim.Cost})
			if s.users++; s.limiter != nil {
				a.stakes[i].ticket = s.limiter.Join(now, a.admittedAt, a.demand(&a.stakes[i]))
			}
		}
		a.stakes[i].role, a.stakes[i].cost, a.stakes[i].ticket.Demand.Cost = claim.Role, claim.Cost, claim.Cost
	}
	a.countInFlight()
}
