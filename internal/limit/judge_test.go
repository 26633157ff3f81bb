package limit

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARefusalSoonAfterACut(t *testing.T) {
	const cutAt Instant = 100
	for name, row := range map[string]struct {
		lease, leftAfter Seconds
		mayBeNoise       bool
	}{
		"it left before the cut":             {0, -0.01, false},
		"one process had slowed at once":     {0, 0.1, true},
		"a fleet was spending older leases":  {0.25, 0.1, false},
		"a fleet's older leases had all run": {0.25, 0.3, true},
	} {
		set := NewSet(0, &Config{WaitLimit: 900, Lag: row.lease})
		set.Take(cutAt-1, 100, Demand{Backlog: 100})
		l := newLearner(cutAt, set, 50)
		set.Learner, l.Measured, l.Proof = l, true, 50
		l.start(cutAt, l.Probe)

		leftAt := cutAt.Add(row.leftAfter)
		ticket := set.Spend(leftAt, Demand{Backlog: 100})
		set.Observe(leftAt.Add(0.06), ticket, Outcome{Result: Refused, RoundTrip: 0.06})
		assert.Equal(t, row.mayBeNoise, l.Noise.Pending > 0, name)
		assert.InDelta(t, 50, l.Probe.Estimate, 0.01, name)

		l.Open.Cap = 20
		assert.Equal(t, leftAt <= cutAt, l.leftAtOldRate(ticket), "%s, under a cap", name)
	}
}

func TestWithNoCountsARefusalLowersTheRate(t *testing.T) {
	for name, row := range map[string]struct {
		premature, passedOver int
	}{
		"though its call was refused before":     {0, 1},
		"though earlier refusals came too early": {prematureRun, 0},
	} {
		set := NewSet(0, &Config{WaitLimit: 900, Lag: 0.25})
		l := newLearner(1, set, 50)
		set.Learner, l.Opened, l.Premature = l, Tally{}, row.premature
		l.start(1, l.Probe)

		ticket := set.Spend(5, Demand{Backlog: 100})
		set.Observe(5.06, ticket, Outcome{Result: Refused, RoundTrip: 0.06, PassedOver: row.passedOver})
		assert.Less(t, l.Probe.Estimate, 45.0, name)
	}
}

func TestWithNoCountsABadCallLeavesNoSuspicion(t *testing.T) {
	set := NewSet(0, &Config{WaitLimit: 900, Lag: 0.25})
	l := newLearner(1, set, 50)
	set.Learner, l.Opened = l, Tally{}
	set.Observe(5.06, set.Spend(5, Demand{Backlog: 100}), Outcome{Result: Refused, RoundTrip: 0.06, PassedOver: badCall})
	assert.Zero(t, l.Premature, "the first release reads it as its own count of cuts")
}
