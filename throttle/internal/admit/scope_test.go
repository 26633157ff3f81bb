package admit

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestOnlyIdleScopesAreEvicted(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		b.queue(1, atRate("used again", 1, Everything))
		b.queue(1, atRate("refilling", 0.0001, Everything))
		b.queue(1, Claim{Name: Name{Partition: "body open"}, Rules: &Rules{MaxOpen: 1}})
		b.queue(1, atRate("idle", 1, Everything))
		b.running.Go(func() { b.trip(attemptOn(atRate("in flight", 1, Everything)), 2*idleTime, answered) })
		time.Sleep((idleTime / 2).Duration())
		b.queue(1, atRate("used again", 1, Everything))
		time.Sleep((idleTime/2 + 1).Duration())
		b.queue(1, atRate("new", 1, Everything))

		var kept []string
		for name := range maps.Keys(b.scopes) {
			kept = append(kept, name.Partition)
		}
		assert.Equal(b.t, []string{"body open", "in flight", "new", "refilling", "used again"}, slices.Sorted(slices.Values(kept)))
		b.running.Wait()
	})
}

func TestMemoryIsBounded(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		for n := range maxScopes + 100 {
			b.trip(ofKind(uint64(n), atRate(strconv.Itoa(n), 0.001, Everything)), 0, answered)
		}
		assert.Len(b.t, b.scopes, maxScopes)
		assert.LessOrEqual(b.t, len(b.kinds), maxKinds)
	})
}

func TestAForecastIsOfTheScopesUsedLast(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		fresh := &limit.Config{Rate: 100, Burst: 1}
		assert.InDelta(b.t, 1, b.Forecast(100, fresh).Seconds(), 0.02)
		b.call("", attemptOn(Claim{Name: Name{Partition: "cap"}, Rules: &Rules{MaxOpen: 9}}, atRate("", 1, Bans), atRate("part", 10, Quotas)))
		synctest.Wait()
		assert.InDelta(b.t, 100, b.Forecast(100, fresh).Seconds(), 0.02)
	})
}
