package admit

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestShutdown(t *testing.T) {
	withPurses(t, Config{}, func(b *bench, purses map[string]*purse) {
		for _, takes := range []limit.Seconds{2, 1, 5, 3} {
			b.running.Go(func() { b.trip(costing(0), takes, answered) })
			synctest.Wait()
		}
		sitting := costing(0)
		sitting.History.NotBefore = 30
		waiting := []*fate{b.within(60, costing(1)), b.within(60, costing(1)), b.within(60, sitting)}
		time.Sleep(1500 * time.Millisecond)

		assert.ErrorIs(b.t, b.Shutdown(b.t.Context()), errLeaving)
		assert.InDelta(b.t, 6, float64(b.Now()), 0.01, "the slowest answer, and then the store")
		assert.True(b.t, purses["api.test"].left)
		for _, f := range waiting {
			b.ends(fate{false, 1.5, 0}, f)
		}
		assert.Zero(b.t, b.Queued())
		_, err := b.Admit(b.t.Context(), costing(0))
		assert.ErrorIs(b.t, err, call.ErrShutDown)
	})
}

func TestAnIdleGateShutsDownAtOnce(t *testing.T) {
	onBench(t, Config{}, func(b *bench) {
		assert.NoError(b.t, b.Shutdown(b.t.Context()))
		assert.NoError(b.t, b.Shutdown(b.t.Context()))
	})
}
