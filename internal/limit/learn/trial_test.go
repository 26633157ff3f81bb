package learn

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATrialStartsBelowItsLevelAndLeavesItEverFaster(t *testing.T) {
	r := pacedRig(50)
	r.Rate = Trial{Level: 50, Cycle: 500}
	for _, step := range []struct{ at, rate float64 }{{0.1, 49}, {10, 50}, {20, 54.5}, {30, 74.6}} {
		r.run(step.at, welcoming)
		assert.InEpsilon(t, step.rate, r.Pacer.Rate(), 0.005, "after %v s", step.at)
	}
}

func TestATrialStandsStillWhileItHoldsNothingBack(t *testing.T) {
	r := pacedRig(50)
	r.Burst, r.Cap, r.workers = Stretch{Calls: 20}, Trial{Level: 5, Cycle: 10}, 1
	r.run(60, welcoming)
	assert.Less(t, r.Rate.Progress, 5.0)
	assert.Zero(t, r.Cap.Progress)
}

func TestHowLongACycleIs(t *testing.T) {
	for name, c := range map[string]struct {
		noise                      Noise
		evidence, perSecond, cycle float64
	}{
		"twice the evidence":           {Noise{Seen: 300}, 100, 50, 203},
		"at most 25 s":                 {Noise{Seen: 300}, 5000, 50, 1250},
		"or 60 calls, if slow":         {Noise{Seen: 300}, 5000, 1, 60},
		"shorter where there is noise": {Noise{300, 16.6}, 5000, 50, 60},
		"at least three trips":         {Noise{Seen: 300}, 1, 1000, 180},
	} {
		r := newRig()
		r.Noise, r.Feedback = c.noise, trip
		assert.InEpsilon(t, c.cycle, r.cycleFor(c.evidence, c.perSecond), 0.01, name)
	}
}

func TestWhatOutlastsALongRest(t *testing.T) {
	measured, outgrown, guessed := newRig(), newRig(), newRig()
	measured.run(60, bucket(20, 50))
	outgrown.run(200, bucket(20, 20).during(30, 200, welcoming))
	guessed.calls(answer, refusal, refusal, answer)
	for _, r := range []*rig{measured, outgrown, guessed} {
		require.True(t, r.Learned())
		r.send(0, 9000, welcoming)
		r.Resume(r.now)
	}
	assert.False(t, outgrown.Learned())
	assert.False(t, guessed.Learned())
	measured.turnedAway = nil
	measured.run(9040, bucket(20, 50))
	assert.Greater(t, measured.acceptedRate(9000, 9040), 48.0)
	assert.Empty(t, measured.turnedAway)
}

func TestALearnerWorksAsWellFromItsStoredFields(t *testing.T) {
	for name, serve := range map[string]func() server{
		"a bucket": func() server { return bucket(20, 10) },
		"a window": func() server { return window(100, 10) },
		"a cap":    func() server { return places(5, 0.5) },
	} {
		kept, stored := newRig(), newRig()
		stored.each = func() {
			text, err := json.Marshal(&stored.Learner)
			require.NoError(t, err)
			require.Less(t, len(text), 1300)
			stored.Learner = Learner{Notes: stored.Notes}
			require.NoError(t, json.Unmarshal(text, &stored.Learner))
			require.True(t, stored.Sound(), "%s", text)
			stored.Attach(&stored.config, &stored.traffic)
		}
		kept.run(45, serve())
		stored.run(45, serve())
		assert.InEpsilon(t, len(kept.accepted), len(stored.accepted), 0.02, name)
		assert.InDelta(t, len(kept.turnedAway), len(stored.turnedAway), 3, name)
	}
}

func TestStoredFiguresThatCannotBeUsed(t *testing.T) {
	for _, text := range []string{
		`{"State":9}`, `{"Rate":{"Level":5,"Cycle":9}}`, `{"Measured":{"Calls":5}}`, `{"Cap":{"Level":5}}`,
		`{"Noise":{"Refused":-1}}`, `{"Window":{"Proven":true}}`, `{"Window":{"Calls":5}}`,
	} {
		var l Learner
		require.NoError(t, json.Unmarshal([]byte(text), &l))
		assert.False(t, l.Sound(), text)
	}
}
