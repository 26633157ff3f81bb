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

// A lease of many small calls is mostly returned after a large one has raised the typical cost.
func TestALeaseIsRefundedWhatItPaid(t *testing.T) {
	const size, small, large = 100_000, 100, 20_000
	inWorld(t, func(w *world) {
		m := w.member(limit.Config{})
		send := func(cost float64) limit.Ticket {
			demand := limit.Demand{Priority: limit.Normal, Backlog: 300, Cost: limit.Cost{Given: cost}}
			for hold, _ := m.Check(w.now(), demand); hold != (limit.Hold{}); hold, _ = m.Check(w.now(), demand) {
				time.Sleep(5 * time.Millisecond)
			}
			return m.Spend(w.now(), demand)
		}
		left := func() float64 {
			time.Sleep(2 * time.Second)
			return m.Status(w.now()).Quotas[0].Remaining
		}
		reading := limit.Reading{Name: "tokens", Unit: limit.AllTokens, Limit: size, Remaining: size - small, Reset: 600, Precision: 1}
		m.Observe(w.now(), send(small), limit.Outcome{Succeeded: true, RoundTrip: 0.001, Readings: []limit.Reading{reading}})
		before := left()
		for _, ticket := range []limit.Ticket{send(small), send(large)} {
			m.Observe(w.now(), ticket, accepted)
		}
		assert.InDelta(w.t, before-small-large, left(), 1)
		settle(w, m)
	})
}

func TestANewcomerStartsSlowlyWhereScopesAreDivided(t *testing.T) {
	inWorld(t, func(w *world) {
		config := limit.Config{MaxRate: 1000, Ramp: limit.RampRule{Floor: 100, Period: 1, Provisional: true}}
		first, newcomer := w.member(config), w.member(config)
		divided := limit.Outcome{Succeeded: true, RoundTrip: 0.05, Divided: true}
		for _, ticket := range w.send(100*time.Millisecond, first)[0] {
			first.Observe(w.now(), ticket, divided)
		}
		time.Sleep(time.Second)
		tickets := w.send(time.Second, newcomer)[0]
		assert.InDelta(w.t, 65, len(tickets), 35, "requests before its first answer")
		newcomer.Observe(w.now(), tickets[0], divided)
		assert.Greater(w.t, len(w.send(500*time.Millisecond, newcomer)[0]), 100, "requests after it")
		settle(w, first, newcomer)
	})
}
