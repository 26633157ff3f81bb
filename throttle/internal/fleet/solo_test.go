package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

func TestOnlyAFleetOfOneHasLoneCalls(t *testing.T) {
	bucket := limit.Reading{Limit: 60, Remaining: 59, Refills: true, Rate: 5}
	for size, usesReserve := range map[int]bool{1: true, 8: false} {
		s := solo{ledger: ledger.New(1, &limit.Config{}), size: size}
		limits := s.ledger.Limits
		limits.Observe(1, limits.Spend(1, backlog), limit.Outcome{Succeeded: true, Readings: []limit.Reading{bucket}})
		for limits.Check(1, backlog) == (limit.Hold{}) {
			limits.Spend(1, backlog)
			limits.Traffic.Abandon(1)
		}
		hold := s.check(1, limit.Demand{Priority: limit.Normal, Backlog: 1})
		assert.Equal(t, usesReserve, hold == limit.Hold{}, "in a fleet of %d", size)
	}
}
