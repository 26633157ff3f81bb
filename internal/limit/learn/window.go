package learn

import (
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A long closure ends a round: so many calls in so long. Repeat it, by stopping
// after as many calls until as long has gone by. Test it by sending one call
// more, or one early. A round that ends far too late belongs to a longer window.
//
// 100 calls are accepted, and then none until 60 s after the first. So 100 more
// go at once, and a 101st as a test. If that is refused, the next round starts at
// 120 s. If it is accepted, the closure was a ban or an outage, and calls go on.
//
// A server that has never been lenient may ban whoever goes too fast. Each of its
// long closures lowers the rate, and the requests that are open, by a tenth.

const (
	// countEvery that many rounds, and after any change, one call too many tests the count. The others test the length.
	countEvery = 4
	// banCut is what is kept of a rate that may have brought a ban.
	banCut = 0.9
)

// Window is a count of calls allowed in a length of time. Calls is zero until one is found.
type Window struct {
	// Start is that of the present round.
	Start Mark
	Calls float64 `json:",omitzero"`
	// A round has reopened after Length, and has still been shut after Least.
	Length, Least limit.Seconds `json:",omitzero"`
	// Proven says that it has reopened on time, and Rounds how often since Calls changed.
	Proven bool `json:",omitzero"`
	Rounds int  `json:",omitzero"`
	// Lifted says that the server took more than Calls, which hold nothing back until the next closure.
	Lifted bool `json:",omitzero"`
}

func (w *Window) due() limit.Instant { return w.Start.At.Add(w.Length) }

func (w *Window) testsCount() bool { return w.Rounds%countEvery == 0 }

func (w *Window) room(passed float64) float64 {
	if w.Calls == 0 || w.Lifted {
		return math.Inf(1)
	}
	return w.Calls - (passed - w.Start.Passed)
}

func (w *Window) outlook(now limit.Instant, calls, passed float64) limit.Outlook {
	ahead := limit.Outlook{Rate: limit.RateOf(w.Calls, w.Length), BusyUntil: w.due()}
	left, room := w.due().Sub(now), w.room(passed)
	if left <= 0 {
		left, room = w.Length, w.Calls
	}
	if calls > room {
		ahead.Takes = left + w.Length*limit.Seconds(math.Ceil((calls-room)/w.Calls)-1)
	}
	return ahead
}

// blamed is the window to which a server that is shut at that moment is put down:
// the longest that is full, or else the shortest that is not known to have reopened long before.
func (l *Learner) blamed(shutAt limit.Instant) *Window {
	blamed := &l.Windows[0]
	for i := 1; i < len(l.Windows); i++ {
		overdue := blamed == &l.Windows[i-1] && blamed.Proven && shutAt > blamed.due().Add(blamed.Length/2)
		if overdue || l.Windows[i].room(l.Passed) < 1 {
			blamed = &l.Windows[i]
		}
	}
	return blamed
}

// windowBinds says whether a window allows less than the rate does.
func (l *Learner) windowBinds() bool {
	return slices.ContainsFunc(l.Windows[:], func(w Window) bool { return w.Proven && !w.Lifted && w.Length.At(l.Rate.value()) > w.Calls })
}

// beginRound starts a round of a window, and of every shorter one.
func (l *Learner) beginRound(w *Window, start Mark) {
	for i := range l.Windows {
		if l.Windows[i].Start = start; w == &l.Windows[i] {
			return
		}
	}
}

// renewRounds starts a new round of each window that ran out before it was full.
func (l *Learner) renewRounds(now limit.Instant) {
	for i := range l.Windows {
		if w := &l.Windows[i]; w.Proven && now > w.due() {
			w.Start = Mark{now, l.Passed}
		}
	}
}

// expectClosure stops the calls when a window is full.
func (l *Learner) expectClosure(now limit.Instant) {
	switch w := l.blamed(now); {
	case l.State != Open || w.room(l.Passed) >= 1:
	case now >= w.due():
		w.Lifted = true
	default:
		full := Mark{now, l.Passed}
		l.State, l.Closure = Shut, Closure{Since: full, Last: full, Expected: true}
		if l.Closure.ProbeAt = l.nextProbe(now); w.testsCount() {
			l.Closure.ProbeAt = now.Add(limit.TimeFor(1, l.sending()) + l.config.Lag)
		}
	}
}

// expectedOpening is when to probe, if a window accounts for the closure and is not yet due.
func (l *Learner) expectedOpening(now limit.Instant, w *Window) (at limit.Instant, known bool) {
	c := &l.Closure
	full := w.Proven && c.Probes > 0 && l.Passed-w.Start.Passed >= banCut*w.Calls
	if c.Last.At >= w.due() || !c.Expected && !full {
		return 0, false
	}
	c.Expected = true
	switch early := w.Start.At.Add((w.Least + w.Length) / 2); {
	case c.Probes == 1 && c.Until > now:
		return min(c.Until, w.due()), true
	case !w.testsCount() && c.Last.At < early && w.due().Sub(early) > margin*w.Length:
		return early, true
	}
	return w.due(), true
}

// endLong takes the end of a long closure that nothing foretold, and the calls that led to it.
func (l *Learner) endLong(w *Window, c *Closure, opened Mark, calls float64) {
	if !c.Failing && !l.Lenient {
		perSecond := banCut * min(l.sending(), limit.RateOf(max(1, calls), second))
		lost := c.shutUntil().Sub(c.Since.At)
		l.Rate, l.Burst = Probe{Level: perSecond, Cycle: max(few, affordable*lost.At(perSecond))}, Stretch{}
		if l.holdsRequests() {
			l.Cap = Probe{Level: math.Ceil(banCut * (c.Open + 1)), Cycle: l.Rate.Cycle}
		}
	}
	if l.LastGap = 0; !c.Believed {
		l.LastGap = c.ProbeAt.Sub(c.Last.At)
	}
	if calls >= few {
		l.endRound(w, c, opened)
	}
}

func (l *Learner) endRound(w *Window, c *Closure, opened Mark) {
	// A probe that waited for a caller says nothing of how long the server was shut.
	round := Mark{min(opened.At, max(c.ProbeAt, c.Until)), opened.Passed}.since(w.Start)
	shutFor, slack := c.shutUntil().Sub(w.Start.At), 2*margin*w.Length
	if w.Length == 0 || shutFor >= w.Length+slack || !c.Expected && round.Took < w.Length-slack {
		*w = Window{Calls: round.Calls, Length: round.Took, Least: shutFor}
	} else {
		if w.Rounds++; round.Calls != w.Calls {
			w.Rounds = 0
		}
		w.Calls, w.Least, w.Proven, w.Lifted = round.Calls, max(w.Least, min(shutFor, w.Length)), true, false
		if round.Took < w.Length-slack/2 || shutFor >= w.Length {
			w.Length = round.Took
		}
	}
	if w.Calls == 0 || w.Length == 0 {
		*w = Window{}
	}
	l.beginRound(w, opened)
}
