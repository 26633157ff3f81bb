package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A server that refuses has nothing left. So between two short closures it gave
// exactly what it gained: 500 calls between closures 10 s apart are 50 a second.
//
// From a rest to a closure it also gave what it had saved. If that was 30 calls
// in 0.2 s, and the rate proves to be 50 a second, 20 may go at once after a rest.

const (
	// surprise, over the change that a measurement makes, is the most calls of
	// evidence that it counts for: 40 if it moves the rate by a tenth.
	surprise = 4.0
	// slowest is the least rate. Slower limits are found as closures.
	slowest = 0.01
)

// pace sets the pacer to what the probe calls for.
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

func (l *Learner) probeFrom(perSecond, evidence float64) {
	perSecond = max(perSecond, slowest)
	l.Rate = Probe{Level: perSecond, Cycle: l.cycleFor(evidence, perSecond)}
}

// measureBurst takes a short closure that followed a rest, and ended at opened.
func (l *Learner) measureBurst(c *Closure, opened Mark) {
	l.Burst, l.Measured = c.First.since(l.Span), Stretch{}
	// The burst is a second's worth, unless the server gave more than that while it refused.
	meanwhile := opened.since(c.First).plus(Stretch{Calls: 1})
	l.probeFrom(min(nearly*l.sending(), max(limit.RateOf(max(1, l.Burst.Calls), second), meanwhile.rate())), few)
}

// measureRate takes a short closure that followed another.
func (l *Learner) measureRate(c *Closure) {
	span, kept := c.Last.since(l.Span), few/max(few, l.Measured.Calls)
	if l.belowLimits() && span.Calls+1 > nearly*span.Took.At(l.Rate.Level) {
		// It came too soon, and says little that is new.
		l.Noise.falseAlarm()
		kept = max(kept, 0.5)
	}
	l.Measured = span.plus(l.Measured.times(kept))
	l.Measured.Calls = max(l.Measured.Calls, 1)
	// On average the server had gained half of the next call.
	perSecond := min(l.Measured.plus(Stretch{Calls: 0.5}).rate(), l.Rate.value())
	l.probeFrom(perSecond, min(l.Measured.Calls, surprise/math.Abs(math.Log(perSecond/l.Rate.Level))))
}
