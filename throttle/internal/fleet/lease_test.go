package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestLeasesSuitThePatienceOfCalls(t *testing.T) {
	var l lease
	after := func(patience, since limit.Seconds) float64 {
		l.suit(patience, since)
		return float64(leaseTime - l.shortenedBy)
	}
	assert.InDelta(t, leaseTime, after(0, 1), 0.001, "no deadline")
	assert.InDelta(t, leaseTime, after(5, 1), 0.001, "a long one")
	assert.InDelta(t, 0.1, after(0.4, 1), 0.001)
	assert.InDelta(t, 0.1, after(5, 1), 0.005, "steady while patience varies")
	assert.InDelta(t, briefestLease, after(0.001, 1), 0.001)
	assert.InDelta(t, leaseTime, after(0, 600), 0.001, "long after")
}

func TestAMembersForecastGoesByWhatTheOthersWant(t *testing.T) {
	defer chance.FollowClock()()
	for busy, want := range map[int]float64{1: 0.7, 2: 1.5} {
		inWorld(t, func(w *world) {
			rate := limit.Config{Rate: 100, Burst: 1}
			members := []*Member{w.member(rate), w.member(rate)}
			w.hold(members[1])
			time.Sleep(7 * time.Millisecond)
			w.send(time.Second, members[:busy]...)
			assert.InDelta(w.t, want, float64(members[0].Forecast(w.now(), 80)), 0.3, "%d of two are busy", busy)
			for w.hold(members[0]) == (limit.Hold{}) {
				members[0].Spend(w.now(), backlog)
			}
			assert.Equal(w.t, limit.ByRate, w.hold(members[0]).Cause, "what binds the fleet")
			for _, m := range members {
				assert.NoError(w.t, m.Leave(w.t.Context()))
			}
		})
	}
}
