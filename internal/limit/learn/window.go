package learn

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A long closure ends a round: so many calls in so long. Repeat it, by stopping after
// as many calls until as long has gone by. Test the count with one call too many, and
// the length with calls that come early, since it may have been a ban or an outage.

const (
	countEvery = 4     // the count is tested in one round of that many, and after any change
	firstTest  = 0.125 // the share of the length at which that is first tested
	banCut     = 0.9   // what is kept of a rate that may have brought a ban
)

// Window is a count of calls allowed in a length of time. Calls is zero until one is found.
type Window struct {
	Start         Mark          // of the present round
	Calls         float64       `json:",omitzero"`
	Length, Least limit.Seconds `json:",omitzero"` // a round has reopened after the one, and still been shut after the other
	Proven        bool          `json:",omitzero"` // it has reopened on time
	Rounds        int           `json:",omitzero"` // how often, since Calls changed
	Lifted        bool          `json:",omitzero"` // the server took more, so Calls hold nothing back until the next closure
}

func (w *Window) due() limit.Instant { return w.Start.At.Add(w.Length) }
func (w *Window) testsCount() bool   { return w.Rounds%countEvery == 0 }
func (w *Window) sound() bool        { return w.Calls > 0 && w.Length > 0 || w.Calls == 0 && !w.Proven }

// overdue says that a server which is shut at that moment has some longer window as well.
func (w *Window) overdue(at limit.Instant) bool { return w.Proven && at > w.due().Add(w.Length/2) }

func (w *Window) room(passed float64) float64 {
	if w.Calls == 0 || w.Lifted {
		return math.Inf(1)
	}
	return w.Calls - (passed - w.Start.Passed)
}

func (w *Window) outlook(now limit.Instant, calls, passed float64) limit.Outlook {
	if !w.Proven || w.Lifted {
		return limit.Clear
	}
	left, room := w.due().Sub(now), max(0, w.room(passed))
	if left <= 0 {
		left, room = w.Length, w.Calls
	}
	takes := left + w.Length*limit.Seconds(math.Ceil((calls-room)/w.Calls)-1)
	return limit.Outlook{Rate: limit.RateOf(w.Calls, w.Length), Takes: max(0, takes), BusyUntil: w.due()}
}

// expectClosure stops the calls when the window is full.
func (l *Learner) expectClosure(now limit.Instant) {
	w, full := &l.Window, Mark{now, l.Passed}
	if l.State != Open || w.room(l.Passed) >= 1 {
		return
	}
	if w.Lifted = now >= w.due(); !w.Lifted {
		l.State, l.Closure = Shut, Closure{Since: full, Last: full, Expected: true, ProbeAt: w.nextTest(now, true)}
		if w.testsCount() {
			l.Closure.ProbeAt = now.Add(limit.TimeFor(1, l.sending()) + l.config.Lag)
		}
	}
}

// nextTest doubles the age up to half the length, and beyond that halves what is in doubt, once in each round.
func (w *Window) nextTest(shutAt limit.Instant, first bool) limit.Instant {
	least := max(w.Least, shutAt.Sub(w.Start.At))
	early := min(max(2*least, firstTest*w.Length), (least+w.Length)/2)
	if early <= w.Length/2 || first && w.Length-early > margin*w.Length {
		return w.Start.At.Add(early)
	}
	return w.due()
}

// fearBan lowers the rate and the requests that are open, for long enough to afford what the closure lost.
func (l *Learner) fearBan(c *Closure, opened Mark, lost limit.Seconds) {
	perSecond := banCut * min(l.sending(), l.guess(c, opened))
	l.Rate, l.Burst = Trial{Level: perSecond, Cycle: max(few, affordable*lost.At(perSecond))}, Stretch{}
	if l.holdsRequests() && c.Open >= batch {
		l.Cap = Trial{Level: math.Ceil(banCut * (c.Open + 1)), Cycle: l.Rate.Cycle}
	}
}

func (l *Learner) endRound(c *Closure, opened Mark, shutUntil limit.Instant) {
	w := &l.Window
	// A probe that waited for a caller says nothing of how long the server was shut.
	round := Mark{min(opened.At, max(c.ProbeAt, c.Until)), opened.Passed}.since(w.Start)
	switch shutFor, slack := shutUntil.Sub(w.Start.At), margin*w.Length; {
	case w.overdue(c.Last.At):
		l.Began = opened.At
	case round.Calls < few || round.Took == 0:
		*w = Window{}
	case shutFor > w.Length+2*slack || round.Took <= w.Length/2 || !c.Expected && round.Took < w.Length-slack:
		*w = Window{Calls: round.Calls, Length: round.Took}
	default:
		if w.Rounds++; round.Calls != w.Calls {
			w.Rounds = 0
		}
		w.Calls, w.Least, w.Proven, w.Lifted = round.Calls, max(w.Least, min(shutFor, w.Length)), true, false
		if round.Took < w.Length-slack || shutFor >= w.Length {
			w.Length = round.Took
		}
	}
	w.Start = opened
}
