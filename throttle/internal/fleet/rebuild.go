package fleet

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// open picks the best ledger: the stored one, or else the member's memory if
// the store has lost it or slept through an outage. It moves its clock
// on, and says by how much.
func (v *visit) open(storeNow limit.Instant, data []byte) (l *ledger.Ledger, rested limit.Seconds, err error) {
	l, err = ledger.Decode(data)
	if err != nil {
		return nil, 0, err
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
	if l.Born == v.born {
		l.Limits.Learner.Notes = v.notes
	}
	if remembered != nil || v.down {
		l.Limits.Quotas.ForgetHistory()
	}
	l.Skew = max(l.Skew, l.Clock.Sub(storeNow))
	now := storeNow.Add(l.Skew)
	rested, l.Clock = now.Sub(l.Clock), now
	return l, rested, nil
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

// rejoin sets the ramp from the shares that members bring back from an outage.
// The server has seen those, and not their guesses at the whole.
func (v *visit) rejoin(l *ledger.Ledger) {
	if v.down && l.Limits.Ramp != nil && l.RebuiltAt >= v.downSince && l.Clock < l.RebuiltAt+freshFor {
		l.Rejoined += v.share
		l.Limits.Ramp.MoveTo(l.Clock, l.Rejoined)
	}
}
