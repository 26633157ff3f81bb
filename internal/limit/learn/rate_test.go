package learn

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestTheRateIsWhatWasAcceptedBetweenClosures(t *testing.T) {
	// A bucket of two saves nothing of a slow start, so its rate is measured low.
	for _, c := range []struct{ depth, perSecond, within float64 }{{20, 50, 0.04}, {500, 40, 0.04}, {10, 2, 0.04}, {100, 0.2, 0.04}, {2, 30, 0.08}} {
		r, span := newRig(), 3000/c.perSecond
		r.run(span, bucket(c.depth, c.perSecond))
		assert.InEpsilon(t, c.perSecond, r.acceptedRate(span/3, span), c.within, "%+v", c)
		assert.Less(t, len(r.turnedAway), 130, "%+v", c)
	}
}

// closedAt is a rig that is trying 10 a second, and has just been refused that many calls and seconds after the last time.
func closedAt(trial Trial, span Stretch, sending float64) (*rig, *Closure) {
	r := pacedRig(sending)
	r.Rate, r.Measured, r.Lately, r.Noise = trial, Stretch{200, 20}, Stretch{sending, 1}, Noise{Seen: 300}
	r.Span, r.Emptied = Mark{At: start}, true
	return r, &Closure{Last: Mark{start.Add(span.Took), span.Calls}}
}

func TestWhatAMeasurementConcludes(t *testing.T) {
	early, late, far := Trial{10, 200, 10}, Trial{10, 200, 300}, Trial{10, 10, 35}
	for name, c := range map[string]struct {
		trial        Trial
		span         Stretch
		sending      float64
		level, cycle float64
	}{
		"one that agrees is lingered at":             {late, Stretch{300, 30}, 10, 10.02, 250},
		"one that surprises is soon left":            {late, Stretch{300, 60}, 5, 5.49, 16},
		"one call leans on the last":                 {early, Stretch{1, 1}, 10, 8.85, 68},
		"one that is early and agrees keeps half":    {early, Stretch{9, 1}, 10, 9.8, 221},
		"a trial that outran its mean is given more": {far, Stretch{300, 30}, 20, 12.5, 38},
	} {
		r, closure := closedAt(c.trial, c.span, c.sending)
		r.measureRate(closure)
		assert.InEpsilon(t, c.level, r.Rate.Level, 0.005, name)
		assert.InEpsilon(t, c.cycle, r.Rate.Cycle, 0.05, name)
	}
}

func TestAClosureThatComesTooSoonAndAgreesIsNoise(t *testing.T) {
	r, closure := closedAt(Trial{10, 200, 10}, Stretch{9, 1}, 10)
	r.measureRate(closure)
	assert.InDelta(t, 1, r.Noise.Refused, 0.01)
}

func TestAFirstGuessIsASecondsWorthOfTheBurst(t *testing.T) {
	r := newRig()
	r.run(0.9, bucket(20, 3))
	assert.InDelta(t, 20, r.Burst.Calls, 1)
	assert.Less(t, len(r.turnedAway), 16)

	r = newRig()
	for range 20 {
		r.calls(answer)
		r.now += 1.5
	}
	r.Window.Start.Passed -= 100
	r.calls(refusal, refusal)
	r.now += 1
	r.calls(answer)
	assert.Greater(t, r.Rate.Level, 3.0, "or the mean of the round, if that is more")
}

func TestAGuessIsEasedInto(t *testing.T) {
	r := newRig()
	r.run(20.4, window(100, 20))
	assert.Greater(t, r.Rate.Level, 80.0)
	assert.Less(t, len(between(r.accepted, 20, 20.25)), 7)
}

func TestWhatTheServerSavesIsSpentAtOnce(t *testing.T) {
	r, serve := newRig(), bucket(30, 10)
	r.run(60, serve)
	r.send(0, 70, serve)
	r.turnedAway = nil
	r.send(25, 71, serve)
	assert.Len(t, between(r.accepted, 70, 70.3), 25)
	assert.Empty(t, r.turnedAway)
}

func TestWhatTheServerGainedDuringAClosureIsNotLost(t *testing.T) {
	r, serve := newRig(), bucket(30, 10)
	r.run(60, serve)
	r.calls(refusal, refusal)
	r.now += 1
	r.calls(answer)
	assert.Greater(t, r.supply().Room, 5.0)
}

func TestAStoredRateIsMeasuredAgainByItsFirstClosure(t *testing.T) {
	r, serve := pacedRig(22), bucket(20, 20)
	for r.Rate.Level > 21 {
		r.run(r.elapsed()+0.1, serve)
	}
	assert.Positive(t, r.Measured.Calls)
	assert.Greater(t, r.Rate.Level, 19.0)
}

func TestCallsThatWaitOutRefusalsAreNotAtRest(t *testing.T) {
	r := newRig()
	r.calls(answer, answer, answer, answer, refusal)
	r.now += 1.5
	r.calls(refusal, answer)
	assert.EqualValues(t, 4, r.Burst.Calls)
}

func TestTheOutlookLeavesOutWhatIsOnlyAGuess(t *testing.T) {
	measured, guessing := pacedRig(10), newRig()
	guessing.calls(answer, answer, refusal, refusal, answer)
	assert.InEpsilon(t, 100, float64(measured.Outlook(start, 1000).Takes), 0.05)
	assert.Less(t, guessing.Outlook(guessing.now, 1000).Takes, limit.Seconds(5))
}

func TestRefusedProbesAreTakenOffWhatTheServerGained(t *testing.T) {
	roomAfter := func(probes float64) float64 {
		r := newRig()
		r.run(60, bucket(30, 10))
		r.calls(refusal, refusal)
		r.now, r.Closure.Probes = r.now+1, probes
		r.calls(answer)
		return r.supply().Room
	}
	assert.InDelta(t, 4, roomAfter(0)-roomAfter(4), 0.01)
}

func TestTheRateAfterALongClosureCountsFromItsLastRefusal(t *testing.T) {
	r := newRig()
	r.run(14, shutFor(11, silently))
	assert.InDelta(t, r.turnedAway[len(r.turnedAway)-1], float64(r.Span.At-start), 0.1)
}
