package worlds

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/sim"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestGivingUpDoesNotLookFast(t *testing.T) {
	run := sim.Result{Elapsed: 6 * time.Second, Best: testserver.Best{Took: 10 * time.Second}, Calls: 100}
	for lost, ratio := range map[int]float64{1: 1, 75: 2.4, 100: worstRatio} {
		run.Lost = lost
		assert.InDelta(t, ratio, World{}.ScoreOf(run).Ratio, 1e-9, "%d lost", lost)
	}
}

func TestASummaryOfJobsLeavesOutOtherWorlds(t *testing.T) {
	s := Summarize([]Row{
		{Client: Score{Ratio: 1, Refused: 0.1}, Loop: Score{Ratio: 4, Refused: 2}},
		{Client: Score{Ratio: 4, Refused: 0.3, Lost: 7}, Loop: Score{Ratio: 2.25, Refused: 1}},
		{Family: Rivals, Client: Score{Ratio: 9, Lost: 1}, Loop: Score{Ratio: 1}},
	}, IsJob)
	assert.Equal(t, [2]int{2, 1}, [2]int{s.Worlds, s.Losing})
	assert.InDeltaSlice(t, []float64{2, 4, 0.2, 3, 1.5, 0.5}, []float64{s.Mean, s.P90, s.Refused, s.LoopMean, s.LoopRefused, s.Behind}, 1e-9)
}
