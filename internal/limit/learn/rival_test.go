package learn

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shared turns away half of the calls at any rate, as a limit does whose every spare slot a rival takes.
func shared(away reply) server {
	luck := rand.New(rand.NewPCG(1, 1))
	return func(float64) reply {
		if luck.Float64() < 0.5 {
			return away
		}
		return reply{}
	}
}

// contesting has run until a contest began.
func contesting(t *testing.T, serve server) *rig {
	r := newRig()
	for r.State != Contested {
		require.Less(t, r.elapsed(), 120.0)
		r.run(r.elapsed()+0.5, serve)
	}
	return r
}

func TestARetreatThatCuresNothingIsGivenUpForAWhile(t *testing.T) {
	serve := shared(reply{refused: true})
	r := contesting(t, serve)
	began, ends := r.elapsed(), float64(r.Retreat.Until-start)
	assert.InEpsilon(t, 11*began, ends, 0.1)
	r.run(ends-1, serve)
	require.Equal(t, Contested, r.State)
	r.run(ends+1, serve)
	assert.InEpsilon(t, 50, r.acceptedRate(ends-20, ends), 0.1)
	assert.NotEqual(t, Contested, r.State)
}

func TestAContestSendsAFewCallsForEachThatIsAccepted(t *testing.T) {
	r := newRig()
	r.State, r.Retreat = Contested, Retreat{Since: Mark{At: start}, Until: start + 100, Gave: 1}
	r.run(100, bucket(1, 3))
	assert.Greater(t, r.acceptedRate(50, 100), 2.0)
	assert.Less(t, len(r.turnedAway), 3*len(r.accepted)+10)
}

func TestAContestThatGainsNothingSoonEnds(t *testing.T) {
	r := contesting(t, shared(reply{refused: true}))
	r.turnedAway = nil
	r.run(r.elapsed()+60, refusing)
	assert.Equal(t, Shut, r.State)
	assert.Less(t, len(r.turnedAway), 100)
}

func TestWhatIsNoRival(t *testing.T) {
	for name, serve := range map[string]server{
		"failures, which a call can afford few of": shared(reply{failed: true}),
		"a limit that falls to a tenth":            bucket(50, 50).during(30, 300, bucket(5, 5)),
		"one long closure":                         bucket(50, 50).during(30, 300, refusing),
	} {
		r := newRig()
		r.each = func() { require.NotEqual(t, Contested, r.State, name) }
		r.run(300, serve)
	}
}
