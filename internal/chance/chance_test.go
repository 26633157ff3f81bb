package chance_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/chance"
)

// tenths counts the draws that fall in each tenth of a second, one for each step of a virtual clock.
func tenths(t *testing.T, step time.Duration) (counts [10]int) {
	synctest.Test(t, func(*testing.T) {
		for range 2000 {
			time.Sleep(step)
			counts[chance.UpTo(time.Second)/(100*time.Millisecond)]++
		}
	})
	return counts
}

func TestDrawsRepeatOnlyInASimulation(t *testing.T) {
	stop := chance.FollowClock()
	for _, step := range []time.Duration{time.Nanosecond, time.Second} {
		counts := tenths(t, step)
		assert.Equal(t, counts, tenths(t, step))
		for _, count := range counts {
			assert.InDelta(t, 200, count, 50, "steps of %v", step)
		}
	}
	stop()
	assert.NotEqual(t, tenths(t, time.Second), tenths(t, time.Second))
}
