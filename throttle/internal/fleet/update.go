package fleet

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// visit is what a member brings to the store. Applying it must be repeatable,
// because the store tries again when another member wrote first.
type visit struct {
	id       string
	config   limit.Config
	reports  []report
	inFlight int
	// unused permits go back. They were taken for this demand.
	unused    int
	unusedFor limit.Demand
	need      need
	// most is as many permits as the member's own options let it spend.
	most int
	// patience is how long the others should wait for its next visit.
	patience limit.Seconds
	// ttl is how long the store should keep the state.
	ttl time.Duration

	// memory is the member's own copy of the ledger, if that is recent. born
	// is that copy's Born, and clock the member's idea of the ledger's time.
	memory      []byte
	born, clock limit.Instant
	// down says that it has been pacing alone, at its share of the ramp.
	down      bool
	downSince limit.Instant
	share     float64

	// crowd is how many members the visit has seen signs of, even if it fails.
	crowd atomic.Int64
}

type report struct {
	ticket  limit.Ticket
	outcome limit.Outcome
}

func (r report) feed(now limit.Instant, limits *limit.Set) {
	if r.ticket.Joined {
		r.ticket = limits.Join(now, r.ticket.At, r.ticket.Demand)
	}
	limits.Observe(now, r.ticket, r.outcome)
}

// grant is what a member takes away.
type grant struct {
	ledger  *ledger.Ledger
	encoded []byte
	permits int
	ticket  limit.Ticket
	// wait is the time until there is another permit, if too few were granted.
	wait limit.Seconds
	// spared says that room was left for higher priorities.
	spared bool
	// gated says that the next permit waits for an answer or the end of a pause.
	gated bool
}

func (v *visit) apply(storeNow limit.Instant, data []byte) (grant, error) {
	l, rested, err := v.open(storeNow, data)
	if err != nil {
		return grant{}, err
	}
	// Each repeat means that another member wrote first.
	v.crowd.Store(max(v.crowd.Load()+1, int64(len(l.Members))))
	until := limit.Instant(math.Ceil(float64(l.Clock.Add(v.patience))))
	aside := configure(l, v.config, until)
	if v.inFlight == 0 {
		l.Limits.Resume(l.Clock, rested)
	}
	v.rejoin(l)
	v.settle(l)
	granted := v.take(l)
	l.Members[v.id] = ledger.Seat{Until: until, Holding: v.inFlight + granted.permits}
	granted.encoded, err = aside.encode(l)
	return granted, err
}

// settle tells the models what became of the member's last lease.
func (v *visit) settle(l *ledger.Ledger) {
	now, limits := l.Clock, l.Limits
	// What is in flight is counted afresh, so that a lost update cannot leak it.
	holding := v.inFlight + v.unused
	for _, r := range v.reports {
		if !r.ticket.Joined {
			holding++
		}
	}
	delete(l.Members, v.id)
	orphans := 0
	for id, other := range l.Members {
		holding += other.Holding
		if now > other.Until {
			orphans += other.Holding
			delete(l.Members, id)
		}
	}
	for range v.need.overdrawn {
		limits.Spend(now, v.unusedFor)
	}
	limits.Traffic.InFlight = float64(holding)
	limits.Abandon(orphans)
	limits.Withdraw(now, v.unused, v.unusedFor)
	for _, r := range v.reports {
		r.feed(now, limits)
	}
	limits.ForgetUnsentProbe()
	v.need.publish(l)
}

// take asks first for the urgent calls that wait, then for the others that
// wait, and then for those that may come.
func (v *visit) take(l *ledger.Ledger) grant {
	g, n := grant{ledger: l}, &v.need
	_, g.ticket, _ = l.Limits.Take(l.Clock, 0, limit.Demand{Priority: n.rest(), Backlog: n.wanted()})
	for _, part := range []struct {
		calls  int
		demand limit.Demand
	}{
		{n.urgent, limit.Demand{Priority: limit.Urgent, Backlog: n.queued, Urgent: n.urgent}},
		{n.queued - n.urgent, limit.Demand{Priority: n.rest(), Backlog: n.queued}},
		{n.expected(), limit.Demand{Priority: n.rest(), Backlog: n.wanted()}},
	} {
		wanted, granted := min(part.calls, v.most-g.permits), 0
		if wanted == 0 {
			continue
		}
		if perSecond, leaveRoom := outranking(l, l.Clock, part.demand.Priority); leaveRoom {
			granted, _, g.wait = l.Limits.TakeSparing(l.Clock, wanted, part.demand, perSecond)
			g.spared = true
		} else {
			granted, _, g.wait = l.Limits.Take(l.Clock, wanted, part.demand)
		}
		if g.permits += granted; granted < wanted {
			g.gated = l.Limits.FellShort(l.Clock, part.demand)
			break
		}
	}
	return g
}
