package learn

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestARoundIsRepeatedAndTested(t *testing.T) {
	r := newRig()
	r.run(305, window(100, 60))
	for round := range 6 {
		assert.Len(t, between(r.accepted, 60*float64(round), 60*float64(round)+4), 100, "round %d goes at once", round)
	}
	assert.InDeltaSlice(t, []float64{61.5, 67.6, 75.1, 90.2}, between(r.turnedAway, 60, 120), 0.3)
	assert.Len(t, between(r.turnedAway, 120, 300), 3, "and then once in each round")

	ahead := r.Outlook(r.now, 250)
	assert.InEpsilon(t, 100.0/60, ahead.Rate, 0.01)
	assert.InDelta(t, 480-305, float64(ahead.Takes), 2)
}

func TestAWindowThatWasAnOutageHoldsNothingBack(t *testing.T) {
	r := newRig()
	r.run(70, server(welcoming).during(1, 60, refusing))
	assert.True(t, r.Window.Lifted)
	assert.Greater(t, r.acceptedRate(62, 70), 80.0)
}

func TestAStatedWaitMakesAClosureLongUnlessItProvesUntrue(t *testing.T) {
	told := limit.Outcome{Result: limit.Refused, RetryAfter: 10}
	for idle, wantCalls := range map[limit.Instant]float64{10: 5, 3: 0} {
		r := newRig()
		r.calls(answer, answer, answer, answer, answer, told, told)
		r.now += idle
		r.calls(answer)
		assert.Equal(t, wantCalls, r.Window.Calls, "accepted after %v s", idle)
	}
}

func TestALongClosureEarlyInARoundIsNoMeasureOfTheRate(t *testing.T) {
	r := pacedRig(10)
	r.calls(answer)
	r.Window, r.Emptied = Window{Start: Mark{r.now, r.Passed}, Calls: 50, Length: 10, Proven: true}, true
	r.run(130, server(welcoming).during(0, 100, refusing))
	assert.Greater(t, r.Rate.Level, 9.0)
}

func TestAWindowThatAnOutageMadeTooLongShrinks(t *testing.T) {
	r := newRig()
	r.run(200, window(20, 5).during(0.5, 60, refusing))
	assert.Greater(t, r.acceptedRate(120, 200), 3.6)
}

func TestARaisedCountIsFound(t *testing.T) {
	r := newRig()
	r.run(200, window(50, 10).during(50, 200, window(150, 10)))
	assert.Greater(t, r.acceptedRate(100, 200), 14.0)
}

func TestAWindowThatIsNotFilledStartsAnew(t *testing.T) {
	r, serve := newRig(), window(50, 10)
	r.run(30, serve)
	r.send(30, 100, serve)
	r.turnedAway = nil
	r.run(104, serve)
	assert.Len(t, between(r.accepted, 100, 104), 50)
	assert.LessOrEqual(t, len(r.turnedAway), 1)
}

func TestALongerWindowLeavesTheShorterOneStanding(t *testing.T) {
	r, inner, outer := newRig(), window(50, 10), window(200, 600)
	r.config.WaitLimit = 3600
	r.run(640, func(at float64) reply {
		if what := inner(at); what.refused {
			return what
		}
		return outer(at)
	})
	assert.Len(t, between(r.accepted, 600, 635), 200)
}

// banning refuses everything for that long after each of the limiter's refusals.
func banning(limiter server, ban float64, bans *int) server {
	until := 0.0
	return func(at float64) reply {
		if at < until {
			return reply{refused: true}
		}
		what := limiter(at)
		if what.refused {
			until, *bans = at+ban, *bans+1
		}
		return what
	}
}

func TestAServerThatBansIsKeptWellAwayFrom(t *testing.T) {
	r, bans := newRig(), 0
	r.run(330, banning(window(10, 1), 30, &bans))
	assert.Equal(t, 1, bans)
	assert.InEpsilon(t, 9, r.acceptedRate(40, 330), 0.03)

	r, bans = newRig(), 0
	r.run(200, banning(places(50, 2), 30, &bans))
	assert.Equal(t, 1, bans, "for too many open")
}

func TestALenientServersLongClosureLeavesTheRateAlone(t *testing.T) {
	r, serve := newRig(), bucket(20, 50).during(60, 90, refusing)
	r.run(59, serve)
	before := r.Rate.Level
	r.run(99, serve)
	require.NotEmpty(t, between(r.accepted, 90, 99))
	assert.InEpsilon(t, before, r.Rate.Level, 0.02)
}
