package ledger

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

var everyOption = limit.Config{
	Ramp: limit.RampRule{Floor: 100, Growth: 0.05, MinStep: 10, Fall: 10, Burst: 400, Period: 1, Provisional: true},
	Rate: 500, Burst: 50, MaxRate: 800, WaitLimit: 900, Published: limit.PublishedRule{Calls: 900, Per: 60},
}

// migrated is a state of format 1, once it has been stored and read again.
func migrated(t *testing.T, state []byte) *Ledger {
	written := mustEncode(t, mustDecode(t, state))
	require.Contains(t, string(written), `{"Version":2,`)
	l, config := mustDecode(t, written), everyOption
	l.Limits.Configure(l.Clock, &config)
	return l
}

func TestTheFirstReleasesConclusionsAreKept(t *testing.T) {
	l := migrated(t, fixture(t, "ledger-v1.json"))
	assert.InDelta(t, 99, l.Limits.RampRate(), 0)
	assert.InDelta(t, 30, float64(l.Limits.Check(l.Clock, limit.Demand{}).Wait), 0.01, "the pause")
	quotas := l.Limits.Status(l.Clock).Quotas
	require.Len(t, quotas, 2)
	assert.InDelta(t, 39.078, quotas[0].Remaining, 0.002)
	assert.InDelta(t, 870.003, quotas[1].Remaining, 0.002)
	assert.InDelta(t, 0.3125, l.Limits.Quotas.List[0].Balance.Rate(), 0, "a measured refill")
	assert.Empty(t, l.Members, "they cannot read what replaces it")

	states := slices.Collect(bytes.Lines(fixture(t, "ledger-v1-every-field.jsonl")))
	l = migrated(t, states[5])
	assert.InEpsilon(t, 42.99, l.Limits.Learner.Pacing().Rate(), 0.05, "a learned rate")
	assert.GreaterOrEqual(t, l.Limits.PausedUntil, limit.Instant(1798000003.475), "the learner's pause")

	l = migrated(t, states[4])
	assert.InDelta(t, 1, float64(l.Limits.Check(l.Clock, limit.Demand{}).Wait), 0.01, "a window that is spent")
}

func TestTheSecondReleasesConclusionsAreKept(t *testing.T) {
	s := mustDecode(t, mustEncode(t, mustDecode(t, fixture(t, "ledger-v1-second-release.json")))).Limits
	assert.InDelta(t, 20.25, s.RampRate(), 0)
	assert.InDelta(t, 34.5, s.Known.Tokens.Level(34), 0.001)
	assert.InDelta(t, 129, s.Quotas.List[0].Balance.Level(132), 0.001, "as much as fits")
	assert.EqualValues(t, 155, s.Quotas.List[0].Window.Length)
	assert.InDelta(t, 175.5, s.Costs[0].Balance.Level(175), 0.001)
	assert.InDelta(t, 176, s.Costs[0].Pricing.Price, 0)
	assert.InDelta(t, 199, s.Published.Sent[0].Count, 0)
	assert.EqualValues(t, 207, s.PausedUntil)
	assert.InEpsilon(t, 47, s.Learner.Pacing().Rate(), 0.05)
}

func TestEveryStateOfFormat1GoesOnPacing(t *testing.T) {
	for _, name := range []string{"ledger-v1.json", "ledger-v1-every-field.jsonl", "ledger-v1-second-release.json"} {
		for state := range bytes.Lines(fixture(t, name)) {
			l := migrated(t, state)
			later := l.Clock.Add(3600)
			granted, ticket, _ := l.Limits.Take(later, 1, limit.Demand{Backlog: 1})
			assert.Equal(t, 1, granted, name)
			l.Limits.Observe(later+1, ticket, limit.Outcome{Succeeded: true, RoundTrip: 1})
			mustDecode(t, mustEncode(t, l))
		}
	}
}
