package admit

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// Request is the caller's side of an attempt.
type Request interface {
	// Claims appends the scopes that the request needs, by what is known now.
	// Reroute calls it from another goroutine, and takes none to mean no change.
	Claims(into []Claim) []Claim
}

// Attempt is one request on its way through the gate. The caller fills in the
// first group of fields, and leaves the rest to the gate.
type Attempt struct {
	Request Request
	// Host labels the scopes that the attempt is the first to need.
	Host     string
	Priority limit.Priority
	// Kind is the same for requests that should take about as long as one another.
	Kind uint64
	// History is shared by all the attempts of a call.
	History *call.History
	// AdmitBy, if set, is when the attempt stops waiting. If it is Patient, time
	// spent behind calls that are answered puts that off.
	AdmitBy time.Time
	Patient bool

	// Scope is the name that it is reported under, Waited its time in the queue, and
	// Excused how far AdmitBy was put off. They are set when Admit returns.
	Scope           string
	Waited, Excused time.Duration
	// Queued says that it had to wait, if only for an instant.
	Queued bool

	rank
	phase  phase
	claims []Claim
	stakes []stake
	line   *line
	ready  chan struct{}
	err    error
	places Places
	// deadline is never for a call with none.
	arrivedAt, admittedAt, deadline limit.Instant
	// patience is how long it could wait when it arrived, or zero with no deadline.
	patience limit.Seconds
	// retry says that its call has been through the gate before, and so has waited.
	retry bool

	// earlier and later link all the attempts that wait or are in flight.
	earlier, later *Attempt
	// pins counts the calls of Reroute that refer to it.
	pins int
}

// Reset readies a Reusable attempt for another request. It keeps only its memory.
func (a *Attempt) Reset() {
	clear(a.claims)
	clear(a.stakes)
	*a = Attempt{claims: a.claims[:0], stakes: a.stakes[:0]}
}

type phase int

const (
	outside phase = iota
	waiting
	inFlight
)

// stake is a claim whose scope has been found.
type stake struct {
	scope  *scope
	role   Role
	cost   limit.Cost
	ticket limit.Ticket
}

// principal is the scope that the attempt is reported under.
func (a *Attempt) principal() *scope {
	for i := range a.stakes {
		if a.stakes[i].role&Quotas != 0 {
			return a.stakes[i].scope
		}
	}
	return a.stakes[0].scope
}

func (a *Attempt) demand(s *stake) limit.Demand {
	return limit.Demand{
		Call: a.History.Call, Priority: a.Priority, Cost: s.cost, Patience: a.patience,
		Backlog: s.scope.waiting, Urgent: s.scope.urgent,
	}
}

// stake finds the scopes of an attempt that has none, and counts it as waiting for them.
func (g *Gate) stake(now limit.Instant, a *Attempt, claims []Claim) {
	a.stakes = a.stakes[:0]
	for _, claim := range claims {
		s := g.scopeFor(now, claim, a.Host)
		s.users++
		a.stakes = append(a.stakes, stake{scope: s, role: claim.Role, cost: claim.Cost})
	}
	a.countWaiting(1)
}

func (a *Attempt) countWaiting(change int) {
	for i := range a.stakes {
		s := a.stakes[i].scope
		if s.waiting += change; a.Priority == limit.Urgent {
			s.urgent += change
		}
		if a.deadline != never {
			s.timed += change
		}
	}
}

func (a *Attempt) countInFlight() {
	s := a.principal()
	if s.inFlight++; s.inFlight == 1 {
		s.busySince = a.admittedAt
	}
}

func (a *Attempt) unstake() {
	for i := range a.stakes {
		a.stakes[i].scope.users--
	}
}

func (g *Gate) enter(a *Attempt) {
	if a.phase, a.earlier, a.later = waiting, g.latest, nil; g.latest != nil {
		g.latest.later = a
	}
	g.latest = a
}

func (g *Gate) leave(a *Attempt) {
	if a.earlier != nil {
		a.earlier.later = a.later
	}
	if a.later != nil {
		a.later.earlier = a.earlier
	} else {
		g.latest = a.earlier
	}
	if g.latest == nil && g.drained != nil {
		close(g.drained)
	}
	a.unstake()
	a.phase, a.earlier, a.later = outside, nil, nil
}
