package admit

import (
	"container/list"
	"strings"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

const (
	// idleTime is how long an unused scope is kept. A ramp has long fallen back by then.
	idleTime limit.Seconds = 600
	// maxScopes bounds the memory of a client that meets ever new hosts or keys.
	maxScopes = 10_000
)

// Limiter is a scope's models, held in this process or shared through a store.
// The gate calls it under its lock.
type Limiter interface {
	// Check spends nothing, and Spend may not follow it.
	Check(now limit.Instant, demand limit.Demand) (limit.Hold, error)
	Spend(now limit.Instant, demand limit.Demand) limit.Ticket
	Join(now, leftAt limit.Instant, demand limit.Demand) limit.Ticket
	Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome)
	Status(now limit.Instant) limit.Status
	Forecast(now limit.Instant, calls int) limit.Seconds
	BusyUntil(now limit.Instant) limit.Instant
}

// local is a Limiter in this process.
type local struct{ *set.Set }

func (l local) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	return l.Set.Check(now, demand), nil
}

// scope is the requests that one limit is kept for.
type scope struct {
	name        Name
	label, host string
	maxOpen     int
	limits      *limit.Config
	// limiter is nil for a scope that is only a cap.
	limiter Limiter

	queue queue
	// rank is its place among the gate's alarms, while it is alarmed.
	rank
	alarmed bool
	// hold is why the head of the queue waits, as of heldAt. Its cause has held calls since heldSince.
	hold              limit.Hold
	heldAt, heldSince limit.Instant
	told              told
	// sweepAt is when the queue may next be searched for late calls.
	sweepAt limit.Instant
	// trips is of all its responses. busySince is when inFlight last rose from zero.
	trips     trips
	busySince limit.Instant

	// users counts the attempts that need the scope, of which waiting have yet
	// to be admitted. Of those, urgent are urgent and timed have a deadline. open counts against maxOpen.
	users, waiting, urgent, timed, open int
	// answered counts the attempts that were answered and not refused, the last at answeredAt.
	answered   uint64
	answeredAt limit.Instant
	// refusing counts the refusals since the last of those.
	refusing int

	// These count only the attempts that are reported under the scope.
	inFlight      int
	sent, refused int64
	reportedRate  float64

	element *list.Element
	usedAt  limit.Instant
}

// scopeFor finds or makes a claim's scope, and marks it as used.
func (g *Gate) scopeFor(now limit.Instant, claim Claim, host string) *scope {
	s := g.scopes[claim.Name]
	if s == nil {
		// The parts may be slices of a long URL.
		name := claim.Name.clone()
		s = &scope{name: name, label: name.label(host), host: strings.Clone(host), limits: claim.Rules.Limits, maxOpen: claim.Rules.MaxOpen}
		switch limits := s.limits; {
		case limits == nil:
		case g.config.Share == nil:
			s.limiter = local{set.New(now, limits)}
		default:
			s.limiter = g.config.Share(name.String(), s.label, s.host, limits, func() { g.wake(s) })
		}
		if s.limiter != nil {
			s.reportedRate = s.limiter.Status(now).Rate
		}
		s.element = g.recent.PushFront(s)
		g.scopes[name] = s
	}
	s.usedAt = now
	g.recent.MoveToFront(s.element)
	return s
}

// evict looks at a few of the least recently used scopes on every call, which
// removes them faster than calls can make them.
func (g *Gate) evict(now limit.Instant) {
	for range MaxClaims + 1 {
		oldest := g.recent.Back()
		if oldest == nil {
			return
		}
		s, crowded := oldest.Value.(*scope), len(g.scopes) >= maxScopes
		if !crowded && now < s.usedAt.Add(idleTime) {
			return
		}
		if s.users > 0 || s.open > 0 || !crowded && s.limiter != nil && now < s.limiter.BusyUntil(now) {
			s.usedAt = now
			g.recent.MoveToFront(oldest)
			continue
		}
		g.recent.Remove(oldest)
		delete(g.scopes, s.name)
	}
}
