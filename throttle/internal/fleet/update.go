package fleet

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
	"github.com/evenpace-go/evenpace/internal/limit/set"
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
	// deposit is what the last lease was charged.
	deposit deposit
	need    need
	// most is as many permits as the member's own options let it spend.
	most     int
	answered bool
	// patience is how long the others should wait for its next visit.
	patience limit.Seconds
	// ttl is how long the store should keep the state.
	ttl time.Duration

	// memory is the member's own copy of the ledger, if that is recent. born
	// is that copy's Born, and clock the member's idea of the ledger's time.
	memory      []byte
	born, clock limit.Instant
	// notes is the evidence that the member has gathered on that ledger.
	notes learn.Notes
	// down says that it has been pacing alone, at its share of the ramp.
	down      bool
	downSince limit.Instant
	share     float64

	// leaving says that it is the last, and takes nothing.
	leaving  bool
	finished chan struct{}
	// crowd is how many members the visit has seen signs of, even if it fails.
	crowd atomic.Int64
}

type report struct {
	ticket  limit.Ticket
	outcome limit.Outcome
}

func (r report) feed(now limit.Instant, limits *set.Set) {
	if r.ticket.Joined {
		r.ticket = limits.Join(now, r.ticket.At, r.ticket.Demand)
	}
	limits.Observe(now, r.ticket, r.outcome)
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
	granted := grant{ledger: l}
	if !v.leaving {
		granted = v.take(l)
		granted.deposit = depositFor(l.Limits, granted.permits, granted.first)
		l.Members[v.id] = ledger.Seat{Until: until, Holding: v.inFlight + granted.permits, Waiting: max(0, v.need.queued-granted.permits)}
	}
	granted.notes = l.Limits.Learner.Notes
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
	limits.Traffic.Abandon(orphans)
	v.endLease(now, limits)
	for _, r := range v.reports {
		r.feed(now, limits)
	}
	allowForUnseen(now, limits)
	v.need.publish(l)
}
