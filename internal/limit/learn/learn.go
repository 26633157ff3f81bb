// Package learn finds the limits that a server does not state, from what it
// accepts and refuses. Each rule has a file, and an example in docs/pacing.md:
//
//	noise.go    Refusals count only when they are too dense to be chance.
//	crowd.go    If the requests that are open explain them, hold fewer open.
//	closure.go  Otherwise send single calls, ever further apart, until one is accepted.
//	rate.go     After a short closure, go at the rate that was accepted since the last.
//	window.go   After a long one, repeat the round: as many calls, in as long a time.
//	trial.go    Start just below what was learned, and then leave it ever faster.
//	rival.go    If going slower cures nothing, stop giving way for a while.
package learn

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	few        = 3.0  // calls may be chance; more are evidence
	batch      = 8.0  // calls are a sample of the traffic, or a crowd
	nearly     = 0.8  // of a figure counts as the same, since the counts are rough
	affordable = 10.0 // times what an experiment cost must pass before it is repeated

	tick limit.Seconds = 0.001 // the least time that is told from none, so that rates stay finite
)

// State is what the learner takes the server to be doing.
type State int

// The states.
const (
	Open      State = iota // accepting calls, within whatever has been learned
	Shut                   // refusing everything, or about to
	Down                   // failing everything, which is no limiter's doing
	Contested              // giving a rival whatever we leave
)

// Learner is a limit.Model. Its zero value admits everything, once attached.
// A fleet stores the exported fields, and each member keeps its own Notes.
type Learner struct {
	State    State         `json:",omitzero"`
	Rate     Trial         `json:",omitzero"` // in calls a second, or zero before the first closure
	Pacer    *limit.Pacer  `json:",omitzero"` // keeps to that rate
	Measured Stretch       `json:",omitzero"` // what it was worked out from, or zero while it is a guess
	Burst    Stretch       `json:",omitzero"` // what the server last accepted from a rest until it refused
	Lenient  bool          `json:",omitzero"` // it has refused and soon accepted again, so it does not ban
	Cap      Trial         `json:",omitzero"` // on the requests that are open, or zero
	Unloaded limit.Seconds `json:",omitzero"` // how long an answer may take with no queue
	Feedback limit.Seconds `json:",omitzero"` // how long a refusal takes
	CutAt    limit.Instant `json:",omitzero"` // when a limit last changed; earlier requests say nothing of it
	Noise    Noise         `json:",omitzero"`
	Window   Window        `json:",omitzero"`
	Closure  Closure       `json:",omitzero"`
	Retreat  Retreat       `json:",omitzero"`
	Flow
	Notes Notes `json:"-"`

	config  *limit.Config
	traffic *limit.Traffic
}

// Notes is the evidence that has led to no conclusion yet. It can be lost at any time.
type Notes struct {
	suspicion suspicion
	answers   answers
	peak      float64 // the most others open for an accepted request, since the last closure
}

// FromRate returns a learner that has measured a rate.
func FromRate(now limit.Instant, perSecond float64) Learner {
	l := Learner{Measured: Stretch{few, limit.TimeFor(few, perSecond)}, Lenient: true, Pacer: new(limit.NewPacer(now, perSecond, 1, 0))}
	l.Resume(now)
	return l
}

// Attach gives the learner what it may read of its scope.
func (l *Learner) Attach(config *limit.Config, traffic *limit.Traffic) {
	l.config, l.traffic = config, traffic
}

// Resume readies a stored learner for traffic after a long rest. A rate that
// was only a guess, or that the traffic had left far behind, is forgotten.
func (l *Learner) Resume(now limit.Instant) {
	l.State, l.Closure, l.Retreat, l.Cap.Progress = Open, Closure{}, Retreat{}, 0
	switch l.Window.Start, l.Began = (Mark{now, l.Passed}), now; {
	case l.Rate.outgrown(), l.Lenient && l.Measured.Calls == 0:
		l.Rate, l.Pacer, l.Measured, l.Burst = Trial{}, nil, Stretch{}, Stretch{}
	case l.Measured.Calls > 0:
		l.Rate = resumed(l.Measured.rate())
		l.Pacer.SetRate(now, l.Rate.value())
	}
}

// Learned says whether the learner holds a limit.
func (l *Learner) Learned() bool { return l.Pacer != nil || l.Cap.Level > 0 || l.Window.Calls > 0 }

// Sound says whether the figures of a decoded learner are usable.
func (l *Learner) Sound() bool {
	paced := l.Pacer != nil && l.Pacer.Tokens.Depth() > 0 && l.Rate.sound()
	return l.State >= Open && l.State <= Contested && (paced || l.Pacer == nil && l.Rate == Trial{} && l.Measured == Stretch{}) &&
		(l.Cap.sound() || l.Cap == Trial{}) && l.Noise.Refused >= 0 && l.Noise.Seen >= l.Noise.Refused && l.Window.sound()
}

// Pacing returns the pacer, or nil if no rate has been learned.
func (l *Learner) Pacing() *limit.Pacer { return l.Pacer }

// Supply implements limit.Model.
func (l *Learner) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	switch {
	case l.State == Contested && now < l.Retreat.Until:
		return l.contestSupply(now)
	case l.State == Contested:
		l.endContest(now, now)
	case l.State == Shut && l.Closure.Probed > 0 && now >= l.silentAt():
		l.reopen(now)
	}
	available := limit.Places(l.mostOpen(), l.traffic.InFlight)
	if l.State == Shut {
		return available.And(l.shutSupply(now))
	}
	if available.Room = min(available.Room, max(1, l.Window.room(l.Passed))); l.Pacer == nil {
		return available
	}
	return available.And(l.Pacer.Supply(now, demand).By(limit.ByLearner))
}

// Spend implements limit.Model. A limit's trial moves on only while the limit holds calls back.
func (l *Learner) Spend(now limit.Instant, count float64, demand limit.Demand) {
	if l.State == Shut {
		l.Closure.Probed, l.Passed = now, l.Passed+count
		return
	}
	if l.send(now, count); l.Pacer != nil && l.State != Contested {
		if l.Pacer.Tokens.Spend(now, count); l.State == Open && l.Pacer.Tokens.Level(now) < 1+demand.Spare() {
			l.Rate.advance(count)
		}
		l.pace(now)
	}
	if l.State == Open && l.Cap.Level > 0 && l.traffic.InFlight+count >= l.mostOpen() {
		l.Cap.advance(count)
	}
	l.expectClosure(now)
}

// Refund implements limit.Model. A probe that never left must not pass for one that was not refused.
func (l *Learner) Refund(now limit.Instant, count float64, _ limit.Demand) {
	if l.Passed -= count; l.State == Shut && l.traffic.InFlight == 0 {
		l.Closure.Probed = 0
	} else if l.State != Shut && l.Pacer != nil {
		l.Pacer.Tokens.Add(now, count)
	}
}

// Outlook implements limit.Model. Calls are failed early on its word, so it leaves out what is only a guess.
func (l *Learner) Outlook(now limit.Instant, calls float64) limit.Outlook {
	ahead := limit.Clear
	if l.State == Contested {
		return ahead
	}
	if l.Pacer != nil && l.Measured.Calls > 0 {
		ahead = l.Pacer.Outlook(now, calls)
	} else if l.Pacer != nil {
		ahead = l.Pacer.Outlook(now, min(calls, l.Rate.Cycle))
	}
	if c := &l.Closure; l.State == Shut {
		ahead.Takes += max(0, c.ProbeAt.Sub(now))
		ahead.BusyUntil = max(ahead.BusyUntil, c.ProbeAt, min(c.Until, now.Add(limit.LongestReset)))
	}
	return ahead.And(l.Window.outlook(now, calls, l.Passed))
}

// Answered takes a request that the server accepted, and how long that took.
func (l *Learner) Answered(now limit.Instant, ticket limit.Ticket, trip limit.Seconds) {
	switch {
	case l.State == Down:
		l.State, l.CutAt = Open, now
		l.rest(now)
	case l.State == Shut && l.Closure.isProbe(ticket):
		l.reopen(now)
	case l.State == Open && ticket.At >= l.CutAt:
		l.weighAnswer()
		l.watchQueue(now, ticket, trip)
	case trip > lasting:
		// Answers so slow outlast each measurement. Left out, they would leave the noise to be reckoned from refusals alone.
		l.Noise.add(Noise{Seen: 1})
	}
}

// Dismissed takes a request whose outcome is another model's concern, or says nothing of a limit.
func (l *Learner) Dismissed(ticket limit.Ticket, refused bool) {
	if refused {
		l.Passed, l.Retreat.Excess = l.Passed-1, l.Retreat.Excess+1
	}
	if l.Closure.isProbe(ticket) {
		l.Closure.Probed = 0
	}
}

// Refused takes a refusal that nothing else explains, or a failure that may be one.
func (l *Learner) Refused(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	refused := Mark{ticket.At, l.Passed - (l.traffic.Sent - ticket.Number)}
	timedOut := outcome.Failed && outcome.RoundTrip > max(l.traffic.Trip, longQueue)
	if l.Passed--; timedOut {
		// The server may still be at work on it, so the next answers cannot show whether a cap helped.
		l.Notes.answers.before = 0
	} else {
		l.Feedback = max(tick, nearly*cmp.Or(l.Feedback, outcome.RoundTrip)+(1-nearly)*outcome.RoundTrip)
	}
	switch {
	case l.State == Shut && outcome.PassedOver >= ownFault && l.Closure.isProbe(ticket):
		// A bad call is no probe, so another goes in its place.
		l.Closure.Probed = 0
	case l.State == Shut:
		l.stayShut(now, refused, ticket, outcome)
	case l.State == Down && outcome.Failed, ticket.At < l.CutAt, l.contests(now, outcome), !l.weighRefusal(now, refused, outcome):
	case timedOut:
		l.limitOpen(now, ticket.Open/2)
	case outcome.TooManyOpen || l.crowded(ticket.Open):
		l.limitOpen(now, crowdCut*ticket.Open)
	default:
		l.State, l.Cap = Shut, Trial{}
		l.Closure = Closure{First: l.Notes.suspicion.first, Since: refused, Last: refused, Open: ticket.Open, Failing: outcome.Failed}
		l.stayShut(now, refused, ticket, outcome)
	}
}
