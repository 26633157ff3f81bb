package worlds

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// One round of seeds is too few to measure a change by, so these bounds only catch a collapse. TestReport measures.
const quickMean, quickRefused = 1.20, 0.25

func TestOneRoundOfWorlds(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	t.Parallel()
	var rows []Row
	for _, w := range draw(0, Round) {
		got := w.ScoreOf(play(t, w, Evenpace))
		assert.Zero(t, got.Lost+got.Wrong, "%v. Replay it with -run Report -worlds 1 -seed %d -history", got, w.Seed)
		rows = append(rows, Row{Family: w.Family, Client: got})
	}
	jobs := Summarize(rows, IsJob)
	assert.Less(t, jobs.Mean, quickMean)
	assert.Less(t, jobs.Refused, quickRefused)
}

func TestNamedWorlds(t *testing.T) {
	t.Parallel()
	for _, row := range score(t, namedAt(0), nil) {
		assert.Zero(t, row.Client.Lost+row.Client.Wrong, row)
		assert.Less(t, row.overLoop(), farBehind, row)
	}
}

func TestARunIsAFunctionOfItsSeed(t *testing.T) {
	t.Parallel()
	for _, w := range draw(0, Round) {
		if w.Job.Calls < 300 {
			assert.Equal(t, play(t, w, Evenpace).Digest(), play(t, Draw(w.Seed), Evenpace).Digest(), "-seed %d", w.Seed)
		}
	}
}
