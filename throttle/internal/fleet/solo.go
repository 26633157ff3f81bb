package fleet

import (
	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// guessedSize stands in for a fleet that the member has not seen lately.
const guessedSize = 8

// solo paces a member while the store is away. It runs the fleet's models on
// its own copy, and charges them one request for every other member with each
// of its own.
type solo struct {
	ledger *ledger.Ledger
	since  limit.Instant
	size   int
	// owed counts the others' requests that are not yet charged.
	owed int
}

func (m *Member) goAlone(now limit.Instant, v *visit) *solo {
	s := &solo{ledger: m.view, since: v.clock, size: max(m.members(), m.config.Size, int(v.crowd.Load()))}
	if m.config.Size == 0 && now > m.syncedAt+freshFor {
		s.size = max(s.size, guessedSize)
	}
	// Members must not all take the first request.
	s.owed = int(chance.Float64() * float64(s.size))
	limits := s.ledger.Limits
	limits.Configure(now.Add(m.offset), &m.config.Limits)
	limits.Traffic.Abandon(max(0, int(limits.Traffic.InFlight)-m.inFlight))
	for id, other := range s.ledger.Members {
		s.ledger.Members[id] = ledger.Seat{Until: other.Until}
	}
	return s
}

func (s *solo) check(now limit.Instant, demand limit.Demand) limit.Hold {
	limits := s.ledger.Limits
	// The others' calls wait too, so none is the lone call that may use a bucket's reserve.
	demand.Backlog *= s.size
	granted, _, _ := limits.Take(now, s.owed, demand)
	limits.Traffic.Abandon(granted)
	s.owed -= granted
	return limits.Check(now, demand)
}

func (s *solo) spend(now limit.Instant, demand limit.Demand) limit.Ticket {
	s.owed = s.size - 1
	return s.ledger.Limits.Spend(now, demand)
}

// share is the member's part of the ramp.
func (s *solo) share() float64 { return s.ledger.Limits.RampRate() / float64(s.size) }
