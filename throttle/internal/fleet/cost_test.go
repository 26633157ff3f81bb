package fleet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// One member has ever more small calls, and another a large one every so often.
func TestCostsAreShared(t *testing.T) {
	const size, refill, small, large = 10_000, 1000, 50, 6000
	inWorld(t, func(w *world) {
		members := []*Member{w.member(limit.Config{MaxRate: 100}), w.member(limit.Config{MaxRate: 100})}
		level, refused, spent, sent := float64(size), 0, 0.0, [2]int{}
		for tick := range 6000 {
			time.Sleep(10 * time.Millisecond)
			synctest.Wait()
			level = min(size, level+refill/100)
			for i, cost := range []float64{small, large} {
				demand := limit.Demand{Priority: limit.Normal, Backlog: 100 - 99*i, Cost: limit.Cost{Given: cost}}
				if i == 1 && tick < 1500*(sent[1]+1)-1000 {
					continue
				}
				if hold, _ := members[i].Check(w.now(), demand); hold != (limit.Hold{}) {
					continue
				}
				outcome := limit.Outcome{Succeeded: level >= cost, RoundTrip: 0.001}
				if outcome.Succeeded {
					level, spent, sent[i] = level-cost, spent+cost, sent[i]+1
				} else {
					outcome.Result, refused = limit.Refused, refused+1
				}
				outcome.Readings = []limit.Reading{{Name: "tokens", Unit: limit.AllTokens, Limit: size, Remaining: level, Refills: true, Rate: refill}}
				members[i].Observe(w.now(), members[i].Spend(w.now(), demand), outcome)
			}
		}
		assert.Zero(w.t, refused)
		assert.Equal(w.t, 4, sent[1], "large calls")
		assert.Greater(w.t, spent, 0.9*(size+60*refill))
		settle(w, members...)
	})
}
