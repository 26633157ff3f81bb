package learn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestRefusalsCountOnlyWhenTheyAreDense(t *testing.T) {
	type outcomes = []limit.Outcome
	answers := func(n int) outcomes { return slices.Repeat(outcomes{answer}, n) }
	own := limit.Outcome{Result: limit.Refused, PassedOver: ownFault}
	for name, c := range map[string]struct {
		noise    Noise
		outcomes outcomes
		want     State
	}{
		"a new client doubts one":          {Noise{}, outcomes{refusal}, Open},
		"but not two":                      {Noise{}, outcomes{refusal, answer, refusal}, Shut},
		"unless they are far apart":        {Noise{}, slices.Concat(outcomes{refusal}, answers(12), outcomes{refusal}), Open},
		"one counts after 300 clean calls": {Noise{Seen: 300}, outcomes{refusal}, Shut},
		"5% of noise excuses two":          {Noise{300, 16}, outcomes{refusal, refusal}, Open},
		"but not three":                    {Noise{300, 16}, outcomes{refusal, refusal, refusal}, Shut},
		"a bad call's never count":         {Noise{}, outcomes{own, own, own, own}, Open},
	} {
		r := newRig()
		r.Noise = c.noise
		r.calls(c.outcomes...)
		assert.Equal(t, c.want, r.State, name)
	}
}

func TestARefusedCallsSlotGoesToAnother(t *testing.T) {
	r := pacedRig(1)
	r.calls(answer)
	assert.Positive(t, r.supply().Wait)
	r.calls(refusal)
	assert.Zero(t, r.supply().Wait)
}

func TestNoiseIsLearnedBelowTheLimitOnly(t *testing.T) {
	oneInTwenty := slices.Repeat(append([]limit.Outcome{refusal}, slices.Repeat([]limit.Outcome{answer}, 19)...), 8)
	below, above := pacedRig(10), pacedRig(10)
	above.Rate.Progress = above.Rate.Cycle
	below.calls(oneInTwenty...)
	above.calls(oneInTwenty...)
	assert.InDelta(t, 0.05, below.Noise.share(), 0.01)
	assert.Equal(t, Noise{}, above.Noise)
}

func TestSlowAnswersCountAgainstTheNoiseThoughTheLimitHasChanged(t *testing.T) {
	r := pacedRig(10)
	ticket := r.leave()
	r.now, r.CutAt = r.now+30, r.now+1
	r.hear(ticket, answer)
	assert.Equal(t, Noise{Seen: 1}, r.Noise)
}

func TestNoiseDoesNotHideTheLimit(t *testing.T) {
	for seed := range uint64(5) {
		luck, limiter, r := rand.New(rand.NewPCG(seed, 1)), bucket(80, 80), newRig()
		r.run(120, func(at float64) reply {
			if luck.Float64() < 0.08 {
				return reply{refused: true}
			}
			return limiter(at)
		})
		assert.Greater(t, r.acceptedRate(30, 120), 0.9*80, "seed %d", seed)
	}
}
