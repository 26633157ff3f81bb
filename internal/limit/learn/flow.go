package learn

import "github.com/evenpace-go/evenpace/internal/limit"

const (
	// second is the shortest window that servers count in. A longer gap in the traffic is a rest.
	second limit.Seconds = 1
	// latelyCalls, or a second's if that is more, show the rate at which calls are leaving.
	latelyCalls = 8.0
)

// Mark is a moment, and how many requests had passed by then.
type Mark struct {
	At     limit.Instant `json:",omitzero"`
	Passed float64       `json:",omitzero"`
}

func (m Mark) since(earlier Mark) Stretch {
	return Stretch{max(0, m.Passed-earlier.Passed), max(0, m.At.Sub(earlier.At))}
}

// Stretch is so many calls in so long.
type Stretch struct {
	Calls float64
	Took  limit.Seconds
}

func (s Stretch) rate() float64 { return limit.RateOf(s.Calls, max(s.Took, tick)) }

func (s Stretch) plus(other Stretch) Stretch {
	return Stretch{s.Calls + other.Calls, s.Took + other.Took}
}

func (s Stretch) times(share float64) Stretch {
	return Stretch{s.Calls * share, s.Took * limit.Seconds(share)}
}

// Flow counts the traffic from its start, so that the first refusal finds something to be measured against.
type Flow struct {
	// Passed counts the requests that have left and are not known to be refused.
	Passed float64
	// Span is the start of the traffic since the last closure, if Emptied, or else since the last rest.
	Span    Mark
	Emptied bool `json:",omitzero"`
	// Lately is the latest requests, the older ones fading.
	Lately   Stretch
	LastSend limit.Instant
}

func (l *Learner) rest(now limit.Instant) {
	l.Span, l.Emptied, l.LastSend = Mark{now, l.Passed}, false, now
}

func (l *Learner) send(now limit.Instant, count float64) {
	gap, refills := now.Sub(l.LastSend), second+2*l.config.Lag
	if l.Pacer != nil {
		refills = max(refills, limit.TimeFor(l.Pacer.Burst+1, l.Pacer.Rate()))
	}
	first := l.Lately.Calls == 0
	if first {
		l.beginRound(&l.Windows[len(l.Windows)-1], Mark{now, l.Passed})
	}
	// Calls that wait out their own refusals are not at rest.
	if first || gap > refills && l.Notes.suspicion.odds == 0 {
		l.rest(now)
		l.Lately, gap = Stretch{}, 0
	}
	kept := 1 / (1 + min(count/latelyCalls, float64(gap/second)))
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
