package learn

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// places works on that many requests at once, and refuses any more.
func places(most int, work float64) server {
	var ends []float64
	return func(at float64) reply {
		if ends = slices.DeleteFunc(ends, func(end float64) bool { return end <= at }); len(ends) >= most {
			return reply{refused: true}
		}
		ends = append(ends, at+work)
		return reply{work: limit.Seconds(work)}
	}
}

// queueing serves requests in turn, and fails one that has taken timeout, though it still does the work.
func queueing(perSecond, work, timeout float64) server {
	free := 0.0
	return func(at float64) reply {
		free = max(free, at) + 1/perSecond
		took := free - at + work
		return reply{failed: took > timeout, work: limit.Seconds(min(took, timeout))}
	}
}

func TestARefusalInACrowdSetsACap(t *testing.T) {
	r := newRig()
	r.run(120, places(20, 0.5))
	assert.InDelta(t, 21, r.mostOpen(), 2.5)
	assert.Greater(t, r.acceptedRate(20, 120), 33.0)
}

func TestWhatIsACrowd(t *testing.T) {
	for name, c := range map[string]struct {
		open, peak, sending float64
		answers             limit.Seconds
		want                bool
	}{
		"enough to carry the traffic":      {20, 20, 40, 0.5, true},
		"too few for that":                 {20, 20, 100, 0.5, false},
		"fewer than have been accepted":    {20, 30, 40, 0.5, false},
		"answers as quick as the refusals": {20, 20, 40, trip, false},
	} {
		r := newRig()
		r.Feedback, r.traffic.Trip, r.Notes.peak, r.Lately = trip, c.answers, c.peak, Stretch{c.sending, 1}
		assert.Equal(t, c.want, r.crowded(c.open), name)
	}
}

func TestWhatARefusalDoesToTheCap(t *testing.T) {
	timeout := limit.Outcome{Failed: true}
	for name, c := range map[string]struct {
		outcome limit.Outcome
		after   limit.Seconds
		want    float64
	}{
		"one that names the cause is believed": {limit.Outcome{Result: limit.Refused, TooManyOpen: true}, trip, 19},
		"a timeout halves it":                  {timeout, 10, 10},
		"a closure withdraws it":               {refusal, trip, 0},
	} {
		r := newRig()
		r.Cap, r.Noise, r.traffic.InFlight = Trial{Level: 30, Cycle: 100}, Noise{Seen: 300}, 20
		ticket := r.leave()
		r.now = r.now.Add(c.after)
		r.hear(ticket, c.outcome)
		assert.Equal(t, c.want, r.mostOpen(), name)
	}
}

func TestAQueueIsKeptShortBeforeAnythingFails(t *testing.T) {
	r := newRig()
	r.workers = 500
	r.run(200, queueing(40, 0.5, 10))
	assert.Empty(t, r.turnedAway)
	assert.InEpsilon(t, 40, r.acceptedRate(50, 200), 0.05)
}

func TestTimeoutsDoNotAcquitAQueue(t *testing.T) {
	r := newRig()
	r.workers = 128
	r.run(120, queueing(8, 0.5, 10))
	assert.Empty(t, between(r.turnedAway, 30, 120))
}

func TestWorkThatHasGrownSlowerIsNoQueue(t *testing.T) {
	r := newRig()
	r.run(60, server(welcoming).during(10, 60, server(welcoming).working(1.5)))
	assert.Zero(t, r.mostOpen())
	assert.Greater(t, r.acceptedRate(25, 60), 95.0)
}

func TestWorkThatVariesIsNoQueue(t *testing.T) {
	r, luck := newRig(), rand.New(rand.NewPCG(1, 1))
	r.each = func() { assert.Zero(t, r.mostOpen()) }
	for round := 1.0; round <= 5; round++ {
		r.send(100, 40*round, func(float64) reply { return reply{work: limit.Seconds(0.2 + 20*luck.Float64())} })
	}
}
