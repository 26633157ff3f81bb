package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A server that refuses has nothing left. So between two short closures it gave exactly
// what it gained, which is its rate. From a rest to a closure it also gave what it had saved.

const (
	second limit.Seconds = 1 // the shortest window that servers count in; a longer gap in the traffic is a rest

	surprise    = 4.0  // over the change that a measurement makes, is the most calls that it counts for: 40 for a tenth
	steadyCalls = 64.0 // is the most of one measurement that the next keeps; more would be slow to follow a change
)

// Mark is a moment, and how many requests had passed by then.
type Mark struct {
	At     limit.Instant
	Passed float64
}

func (m Mark) since(earlier Mark) Stretch {
	return Stretch{max(0, m.Passed-earlier.Passed), max(0, m.At.Sub(earlier.At))}
}

// Stretch is so many calls in so long.
type Stretch struct {
	Calls float64
	Took  limit.Seconds
}

func (s Stretch) rate() float64           { return limit.RateOf(s.Calls, max(s.Took, tick)) }
func (s Stretch) plus(t Stretch) Stretch  { return Stretch{s.Calls + t.Calls, s.Took + t.Took} }
func (s Stretch) times(f float64) Stretch { return Stretch{s.Calls * f, s.Took * limit.Seconds(f)} }

// Flow counts the traffic from its start, so that the first refusal finds something to be measured against.
type Flow struct {
	Passed   float64       // the requests that have left and are not known to be refused
	Span     Mark          // the start of the traffic since the last closure or rest
	Emptied  bool          `json:",omitzero"` // it was a closure
	Lately   Stretch       // the latest batch of requests, or a second's, the older ones fading
	Began    limit.Instant // the first request, or the first after a closure that outlasted the window
	LastSend limit.Instant
}

func (l *Learner) rest(now limit.Instant) {
	l.Span, l.Emptied, l.LastSend = Mark{now, l.Passed}, false, now
}

func (l *Learner) send(now limit.Instant, count float64) {
	gap, first := now.Sub(l.LastSend), l.Lately.Calls == 0
	if w := &l.Window; first {
		w.Start, l.Began = Mark{now, l.Passed}, now
	} else if w.Proven && now > w.due() {
		w.Start = Mark{now, l.Passed}
	}
	idle := gap > second+2*l.config.Lag && (l.Pacer == nil || gap.At(l.Pacer.Rate()) > 2)
	// Calls that wait out their own refusals are not at rest.
	if s := &l.Notes.suspicion; first || idle && (s.odds == 0 || l.Passed > s.first.Passed) {
		l.rest(now)
		l.Lately, *s, gap = Stretch{}, suspicion{}, 0
	}
	kept := 1 / (1 + min(count/batch, float64(gap/second)))
	l.Lately, l.LastSend, l.Passed = l.Lately.plus(Stretch{count, gap}).times(kept), now, l.Passed+count
}

// sending is the rate at which requests have lately been leaving.
func (l *Learner) sending() float64 {
	perSecond := Stretch{max(1, l.Lately.Calls), l.Lately.Took}.rate()
	if l.Pacer != nil {
		return min(perSecond, l.Pacer.Rate())
	}
	return perSecond
}

// pace sets the pacer to what the trial calls for.
func (l *Learner) pace(now limit.Instant) {
	perSecond := l.Rate.value()
	if l.Emptied && l.Measured.Calls == 0 {
		// A guess may be far too high, so the calls in each round trip grow from one.
		perSecond = min(perSecond, limit.RateOf(1+max(0, l.Passed-l.Span.Passed), l.Feedback))
	}
	if l.Pacer == nil {
		l.Pacer = new(limit.NewPacer(now, perSecond, 1, l.config.Slack))
	}
	l.Pacer.Burst = max(1, l.Burst.Calls-l.Burst.Took.At(l.Rate.Level))
	l.Pacer.SetRate(now, perSecond)
}

func (l *Learner) tryRate(perSecond, evidence float64) {
	l.Rate = Trial{Level: perSecond, Cycle: l.cycleFor(evidence, perSecond)}
}

// guess takes the calls that led to a closure for a second's worth, unless the round has brought more on average.
func (l *Learner) guess(c *Closure, opened Mark) float64 {
	round := Stretch{opened.since(l.Window.Start).Calls, max(second, c.Since.At.Sub(l.Window.Start.At))}
	return max(limit.RateOf(max(1, opened.since(l.Span).Calls), second), round.rate())
}

// measureBurst takes a short closure that followed a rest. What the server gave while it refused also hints at its rate.
func (l *Learner) measureBurst(c *Closure, opened Mark) {
	l.Burst, l.Measured = c.First.since(l.Span), Stretch{}
	l.tryRate(min(nearly*l.sending(), max(l.guess(c, opened), opened.since(c.First).plus(Stretch{Calls: 1}).rate())), few)
}

// measureRate takes a short closure that followed another. Half of the last measurement
// steadies it, since a closure that comes on the heels of another shows little.
func (l *Learner) measureRate(c *Closure) {
	span, kept := c.Last.since(l.Span), limit.Clamp(l.Measured.Calls/2, few, steadyCalls)/max(few, l.Measured.Calls)
	if l.belowLimits() && span.Calls+1 > nearly*span.Took.At(l.Rate.Level) {
		// It came too soon and says little that is new, so it was noise, and half of the last still stands.
		l.Noise.add(Noise{1, 1})
		kept = max(kept, 0.5)
	}
	l.Measured = span.plus(l.Measured.times(kept))
	l.Measured.Calls = max(l.Measured.Calls, 1)
	// On average the server had gained half of the next call.
	perSecond := min(l.Measured.plus(Stretch{Calls: 0.5}).rate(), l.Rate.value())
	if was := l.sending(); nearly*was > perSecond && !l.Rate.belowLevel() && l.config.Lag == 0 {
		// A shallow bucket saves nothing of a trial's slow start. A fleet's leases bunch too much to tell.
		perSecond = min(math.Sqrt(was*perSecond), perSecond/nearly)
	}
	l.tryRate(perSecond, min(l.Measured.Calls, surprise/math.Abs(math.Log(perSecond/l.Rate.Level))))
}
