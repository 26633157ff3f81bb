package fleet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// sendOne leaves the member with most of a lease.
func (w *world) sendOne(m *Member) limit.Ticket {
	for w.hold(m) != (limit.Hold{}) {
		time.Sleep(time.Millisecond)
		synctest.Wait()
	}
	return m.Spend(w.now(), backlog)
}

func TestTheLastVisit(t *testing.T) {
	inWorld(t, func(w *world) {
		m := w.member(limit.Config{Rate: 1, Burst: 50})
		require.NoError(w.t, m.Leave(w.t.Context()))
		assert.Empty(w.t, w.state, "one that never came has nothing to tell")

		m.Observe(w.now(), w.sendOne(m), paused)
		require.NoError(w.t, m.Leave(w.t.Context()))
		left := w.state
		l, err := ledger.Decode(left)
		require.NoError(w.t, err)
		assert.Empty(w.t, l.Members)
		assert.Zero(w.t, l.Limits.Traffic.InFlight)
		assert.InDelta(w.t, 49, l.Limits.Known.Tokens.Level(l.Clock), 0.5, "unused permits are back")
		assert.InDelta(w.t, 30, float64(l.Limits.PausedUntil.Sub(l.Clock)), 0.1, "the others hear of the pause")

		time.Sleep(time.Minute)
		require.NoError(w.t, m.Leave(w.t.Context()))
		assert.Equal(w.t, left, w.state, "no visit follows")
	})
}

// slowStore takes a while to reach the world.
type slowStore struct{ *world }

func (s slowStore) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	time.Sleep(100 * time.Millisecond)
	return s.world.Update(ctx, key, ttl, change)
}

func TestLeavingWaitsForAVisitUnderWay(t *testing.T) {
	inWorld(t, func(w *world) {
		m := w.member(limit.Config{Rate: 1, Burst: 50})
		m.config.Store = slowStore{w}
		w.hold(m)
		time.Sleep(10 * time.Millisecond)
		brief, cancel := context.WithTimeout(w.t.Context(), 10*time.Millisecond)
		defer cancel()
		require.ErrorIs(w.t, m.Leave(brief), context.DeadlineExceeded)

		require.NoError(w.t, m.Leave(w.t.Context()))
		l, err := ledger.Decode(w.state)
		require.NoError(w.t, err)
		assert.Empty(w.t, l.Members)
		assert.InDelta(w.t, 50, l.Limits.Known.Tokens.Level(l.Clock), 0.5)
	})
}

func TestLeavingReportsAStoreThatIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		m := w.member(limit.Config{Rate: 1, Burst: 50})
		m.Observe(w.now(), w.sendOne(m), accepted)
		w.set(func() { w.down = true })
		assert.ErrorIs(w.t, m.Leave(w.t.Context()), errSlow)
	})
}
