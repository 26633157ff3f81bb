package fleet

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

// fellShort notes that a lease got less than it asked for, and says whether the
// cause is one that ends at a stroke, by an answer or the clock. Every pacer then
// keeps what accrues until the next visit, or one that had tokens to spare would be down to one by then.
func fellShort(now limit.Instant, limits *set.Set, demand limit.Demand) (gated bool) {
	cause := limits.Supply(now, demand).Cause
	if cause != limit.ByPause {
		for p := range limits.Pacers {
			p.Keep(now, 0)
		}
	}
	return cause == limit.ByOpen || cause == limit.ByPause || limits.Quotas.Probing()
}

// awaitedPacer says whether requests are waiting on a pacer that sets the rate, and how many tokens it has left.
func awaitedPacer(now limit.Instant, limits *set.Set) (left float64, awaited bool) {
	perSecond := limits.Status(now).Rate
	for p := range limits.Pacers {
		if now < p.WantedUntil && p.Rate() <= perSecond {
			return p.Tokens.Level(now), true
		}
	}
	return 0, false
}
