package fleet

import (
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// visit is what a member brings to the store. Applying it must be repeatable,
// because the store tries again when another member wrote first.
type visit struct {
	id       string
	config   limit.Config
	reports  []report
	unused   int
	inFlight int
	queued   int
	wanted   int
	patience limit.Seconds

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

// lease is what a member takes away.
type lease struct {
	ledger  *ledger.Ledger
	encoded []byte
	permits int
	ticket  limit.Ticket
	wait    limit.Seconds
}

func (v *visit) apply(storeNow limit.Instant, data []byte) (lease, error) {
	l, err := v.open(storeNow, data)
	if err != nil {
		return lease{}, err
	}
	now, limits := l.Clock, l.Limits
	// Each repeat means that another member wrote first.
	v.crowd.Store(max(v.crowd.Load()+1, int64(len(l.Members))))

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
	limits.Traffic.InFlight = float64(holding)
	limits.Abandon(orphans)
	if v.unused > 0 {
		limits.Return(now, v.unused, limit.Demand{})
	}
	for _, r := range v.reports {
		r.feed(now, limits)
	}

	granted := lease{ledger: l}
	granted.permits, granted.ticket, granted.wait = limits.Take(now, v.wanted, limit.Demand{})
	l.Members[v.id] = ledger.Seat{Until: limit.Instant(int64(now.Add(v.patience + 1))), Holding: v.inFlight + granted.permits}
	granted.encoded, err = l.Encode()
	return granted, err
}

func (r report) feed(now limit.Instant, limits *limit.Set) {
	if r.ticket.Joined {
		r.ticket = limits.Join(now, r.ticket.At, r.ticket.Demand)
	}
	limits.Observe(now, r.ticket, r.outcome)
}

// open picks the best ledger: the stored one, or else the member's memory if
// the store has lost it or slept through an outage.
func (v *visit) open(storeNow limit.Instant, data []byte) (*ledger.Ledger, error) {
	l, err := ledger.Decode(data)
	if err != nil {
		return nil, err
	}
	remembered := v.remembered(l)
	if remembered != nil {
		l = remembered
		l.Skew = max(v.clock, l.Clock).Sub(storeNow)
		if v.down {
			l.RebuiltAt, l.Rejoined = storeNow.Add(l.Skew), 0
		}
	}
	if l == nil {
		l = ledger.New(storeNow, &v.config)
	}
	if remembered != nil || v.down {
		l.Limits.ForgetHistory()
	}
	l.Skew = max(l.Skew, l.Clock.Sub(storeNow))
	l.Clock = storeNow.Add(l.Skew)
	l.Limits.Configure(l.Clock, &v.config)
	if v.down && l.RebuiltAt >= v.downSince && l.Clock < l.RebuiltAt+freshFor {
		// The server has seen the members' real shares, not their guesses at the whole.
		l.Rejoined += v.share
		l.Limits.SetRampRate(l.Clock, l.Rejoined)
	}
	return l, nil
}

func (v *visit) remembered(stored *ledger.Ledger) *ledger.Ledger {
	switch {
	case v.memory == nil:
		return nil
	case stored == nil:
	case stored.Born > v.born && stored.RebuiltAt == 0 && stored.Clock < stored.Born+freshFor:
		// A newcomer has just started from nothing.
	case v.down && stored.Clock < v.downSince+syncTimeout && stored.RebuiltAt < v.downSince:
		// Nobody has written since the outage began.
	default:
		return nil
	}
	remembered, _ := ledger.Decode(v.memory)
	return remembered
}
