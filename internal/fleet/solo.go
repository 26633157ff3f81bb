package fleet

import (
	"math/rand/v2"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// guessedSize stands in for a fleet that the member has not seen lately.
const guessedSize = 8

// solo paces a member while the store is away. It runs the fleet's models on
// its own copy, and charges them one request for every other member with each
// of its own.
type solo struct {
	ledger *ledger
	since  float64
	size   int
	// owed counts the others' requests that are not yet charged.
	owed int
}

func (m *Member) goAlone(now float64, v *visit) *solo {
	s := &solo{ledger: m.last.ledger, since: v.clock, size: max(m.members(), m.config.Size, int(v.crowd.Load()))}
	if m.config.Size == 0 && now > m.syncedAt+freshFor {
		s.size = max(s.size, guessedSize)
	}
	// Members must not all take the first request.
	s.owed = rand.IntN(s.size)
	if s.ledger == nil {
		s.ledger = newLedger(now+m.offset, &m.config.Limits)
	}
	limits := s.ledger.Limits
	limits.Configure(now+m.offset, &m.config.Limits)
	limits.Abandon(max(0, int(limits.Traffic.InFlight)-m.inFlight-len(v.reports)-len(m.reports)))
	for id, other := range s.ledger.Members {
		s.ledger.Members[id] = seat{Until: other.Until}
	}
	return s
}

func (s *solo) admit(now float64) (limit.Ticket, float64) {
	limits := s.ledger.Limits
	granted, ticket, wait := limits.Take(now, s.owed+1)
	limits.Abandon(min(granted, s.owed))
	if granted <= s.owed {
		s.owed -= granted
		return ticket, wait
	}
	s.owed = s.size - 1
	return ticket, 0
}

// share is the member's part of the ramp.
func (s *solo) share() float64 { return s.ledger.Limits.RampRate() / float64(s.size) }
