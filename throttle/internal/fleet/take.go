package fleet

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// grant is what a member takes away.
type grant struct {
	ledger  *ledger.Ledger
	encoded []byte
	notes   learn.Notes
	permits int
	ticket  limit.Ticket
	// first is what the first permit was charged. The rest were typical calls.
	first limit.Cost
	// deposit is what all the permits were charged.
	deposit deposit
	// wait is the time until there is another permit, if too few were granted.
	wait limit.Seconds
	// cause is the model that granted too few, if one did.
	cause limit.Cause
	// spared says that room was left for higher priorities.
	spared bool
	// gated says that the next permit waits for an answer or the end of a pause.
	gated bool
}

// take asks first for the urgent calls that wait, then for the others that
// wait, and then for those that may come.
func (v *visit) take(l *ledger.Ledger) grant {
	g, n := grant{ledger: l}, &v.need
	_, g.ticket, _ = l.Limits.Take(l.Clock, 0, limit.Demand{Priority: n.rest(), Backlog: n.wanted()})
	if l.Turn.Member == v.id || l.Clock > l.Members[l.Turn.Member].Until {
		l.Turn = ledger.Turn{}
	}
	if n.urgent > 0 && !v.takeQueued(&g, n.urgent, limit.Demand{Priority: limit.Urgent, Backlog: n.queued, Urgent: n.urgent}) {
		return g
	}
	if l.Turn.Member != "" {
		defer reserveFor(l.Clock, l.Limits, l.Turn.Cost)()
	}
	if v.takeQueued(&g, n.queued-n.urgent, limit.Demand{Priority: n.rest(), Backlog: n.queued}) {
		v.takeSome(&g, n.expected(), limit.Demand{Priority: n.rest(), Backlog: n.wanted()})
	}
	return g
}

// takeQueued begins a lease at the cost of the call that waits first. If that is
// turned down it claims the turn, or the others' small calls could starve it.
func (v *visit) takeQueued(g *grant, calls int, demand limit.Demand) (all bool) {
	l, first := g.ledger, demand
	if first.Cost = v.need.cost; calls == 0 || g.permits > 0 || worth(l.Limits, first.Cost) == 0 {
		return v.takeSome(g, calls, demand)
	}
	if v.takeSome(g, 1, first) {
		g.first = first.Cost
		return v.takeSome(g, calls-1, demand)
	}
	if l.Turn.Member == "" {
		l.Turn = ledger.Turn{Member: v.id, Cost: first.Cost}
	}
	return false
}

// mostPermits keeps a member to its share of the starting rate until its first
// answer, if the fleet has dropped that rate and has no quota in its place.
// The server then counts calls in narrower scopes, which each member must learn
// for itself. It would otherwise send its whole backlog past them.
func (v *visit) mostPermits(l *ledger.Ledger) int {
	rule := v.config.Ramp
	if v.answered || !rule.Provisional || l.Limits.Ramp != nil || len(l.Limits.Quotas.List) > 0 {
		return v.most
	}
	share := max(rule.Floor, v.config.StartRate) / float64(len(l.Members)+1)
	return min(v.most, int(math.Ceil(share*float64(v.config.Lag))))
}

func (v *visit) takeSome(g *grant, calls int, demand limit.Demand) (all bool) {
	var granted int
	l := g.ledger
	wanted := min(calls, v.mostPermits(l)-g.permits)
	if wanted == 0 {
		return true
	}
	demand.Outranked = outranking(l, l.Clock, demand.Priority)
	granted, _, g.wait = l.Limits.Take(l.Clock, wanted, demand)
	g.spared = g.spared || demand.Outranked > 0
	if g.permits += granted; granted < calls {
		demand.Outranked = 0
		g.gated, g.cause = fellShort(l.Clock, l.Limits, demand), l.Limits.Check(l.Clock, demand).Cause
	}
	return granted == wanted
}
