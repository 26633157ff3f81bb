package learn

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// shutFor refuses from the tenth of a second on, and says what told makes of the time that is left.
func shutFor(seconds float64, told func(left float64) float64) server {
	return server(welcoming).during(0.1, seconds, func(at float64) reply {
		return reply{refused: true, wait: limit.Seconds(told(seconds - at))}
	})
}

func silently(float64) float64 { return 0 }

func TestWhenProbesGo(t *testing.T) {
	for name, c := range map[string]struct {
		serve            server
		mostRefused      int
		earliest, latest float64
	}{
		"at a usual length":                {shutFor(60, silently), 22, 60, 60.2},
		"a quarter late for another":       {shutFor(42, silently), 20, 42, 1.25 * 43},
		"when two waits name one moment":   {shutFor(42, math.Ceil), 3, 42, 43.1},
		"through a wait that is untrue":    {shutFor(7, func(float64) float64 { return 60 }), 5, 7, 10},
		"just before the wait limit is up": {shutFor(875, silently), 35, 875, 885},
	} {
		r := newRig()
		r.run(900, c.serve.during(c.latest+1, 900, always(reply{work: 900})))
		assert.LessOrEqual(t, len(between(r.turnedAway, 0.2, 900)), c.mostRefused, name)
		assert.NotEmpty(t, between(r.accepted, c.earliest, c.latest), name)
	}
}

func TestProbesSoonGoFarApartUnlessARequestIsOpen(t *testing.T) {
	for open, gap := range map[float64]float64{0: 0.4, 1: 0.1} {
		r := pacedRig(100)
		r.Lately, r.traffic.InFlight, r.Window.Start.At = Stretch{100, 1}, open, start
		r.Closure = Closure{Since: Mark{At: start}, Last: Mark{At: start + 0.1}}
		assert.InDelta(t, gap, float64(r.nextProbe(start+0.1)-start)-0.1, 0.001)
	}
}

func TestProbesOutlastABanThatEachRequestExtends(t *testing.T) {
	r, until := newRig(), 60.0
	r.run(400, func(at float64) reply {
		if at < until {
			until = at + 60
		}
		return reply{refused: at < until}
	})
	assert.NotEmpty(t, r.accepted)
}

func TestAProbeThatIsNotRefusedNeedsNoAnswer(t *testing.T) {
	r := newRig()
	r.run(3, shutFor(0.5, silently).working(30))
	assert.Greater(t, len(between(r.accepted, 0.5, 3)), 5)
}

func TestAProbeThatShowsNothingIsSentAgain(t *testing.T) {
	for name, end := range map[string]func(*rig, limit.Ticket){
		"unsent":    func(r *rig, _ limit.Ticket) { r.Refund(r.now, 1, limit.Demand{}) },
		"dismissed": func(r *rig, ticket limit.Ticket) { r.Dismissed(ticket, false) },
	} {
		r := newRig()
		r.calls(refusal, refusal)
		probe := r.leave()
		r.traffic.InFlight--
		end(r, probe)
		r.now += 5
		assert.EqualValues(t, 1, r.supply().Room, name)
		assert.Equal(t, Shut, r.State, name)
	}
}

func TestOneCallThatIsAlwaysRefusedHoldsNoOtherBack(t *testing.T) {
	r := newRig()
	for range 10 {
		r.now += 30
		ticket := r.leave()
		ticket.Demand.Call = 1
		r.hear(ticket, refusal)
	}
	assert.Zero(t, r.supply().Wait)
}

func TestABadCallIsNoProbe(t *testing.T) {
	r := newRig()
	r.calls(refusal, refusal, refusal)
	shutUntil := r.Closure.Last
	r.calls(limit.Outcome{Result: limit.Refused, PassedOver: ownFault})
	assert.Equal(t, shutUntil, r.Closure.Last)
	assert.Zero(t, r.supply().Wait)
}

func TestCallsFailAtOnceWhileTheServerIsShutPastTheWaitLimit(t *testing.T) {
	r := newRig()
	r.run(1, shutFor(3600, math.Ceil))
	assert.Zero(t, r.supply().Reopens, "no probe has checked the wait")
	r.run(2.5, shutFor(3600, math.Ceil))
	assert.InDelta(t, 3600, float64(r.supply().Reopens-start), 1)
	assert.InDelta(t, 3600, float64(r.Outlook(r.now, 1).BusyUntil-start), 1)

	r = newRig()
	r.run(950, refusing)
	assert.Equal(t, r.Closure.ProbeAt, r.supply().Reopens, "with no wait stated")
}

func TestAServerThatOnlyFailsIsDownAndKeepsItsRate(t *testing.T) {
	r, serve := newRig(), bucket(10, 20).during(60, 100, always(reply{failed: true}))
	r.run(65, serve)
	require.Equal(t, Shut, r.State)
	r.run(80, serve)
	assert.Equal(t, Down, r.State)
	r.run(110, serve)
	assert.InEpsilon(t, 20, r.acceptedRate(100, 110), 0.08)
}

func TestARefusalThatWasOvertakenIsNotCountedAsPassed(t *testing.T) {
	r := newRig()
	var tickets []limit.Ticket
	for range 8 {
		tickets, r.now = append(tickets, r.leave()), r.now+0.5
	}
	for _, i := range []int{0, 1, 5, 7, 6} {
		r.hear(tickets[i], refusal)
	}
	assert.Equal(t, Mark{tickets[7].At, 3}, r.Closure.Last)
}
