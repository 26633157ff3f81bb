// Package learn finds the limits that a server does not state, from what it
// accepts and refuses. It is arithmetic only, and sees no other model.
//
// Each rule has a file, which begins with the rule and an example:
//
//	noise.go    Refusals count only when they are too dense to be chance.
//	crowd.go    If the requests that are open explain them, hold fewer open.
//	closure.go  Otherwise send single calls, ever further apart, until one is accepted.
//	rate.go     After a short closure, go at the rate that was accepted since the last.
//	window.go   After a long one, repeat the round: as many calls, in as long a time.
//	probe.go    Start just below what was learned, and then leave it ever faster.
//	rival.go    If going slower cures nothing, stop giving way for a while.
package learn

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// few calls may be chance. More are evidence.
	few = 3.0
	// nearly is the least share of a figure that counts as the same, given how rough the counts are.
	nearly = 0.8
	// affordable bounds what experiments cost: one that took c seconds is not repeated for affordable × c.
	affordable = 10.0
	// feedbackWeight is the part that each refusal has in their mean round trip.
	feedbackWeight = 0.25
	// tick is the least time that is told from none, so that rates stay finite.
	tick limit.Seconds = 0.001
)

// State is what the learner takes the server to be doing.
type State int

// The states.
const (
	Open      State = iota // accepting calls, within whatever has been learned
	Shut                   // refusing everything, or about to
	Down                   // failing everything, which is no limiter's doing
	Contested              // serving a rival whatever we leave
)

// Learner is a limit.Model. Its zero value admits everything, once attached.
// A fleet stores the exported fields, and each member keeps its own Notes.
type Learner struct {
	State State `json:",omitzero"`

	// Rate is in calls a second, and Pacer keeps to it. Both are zero until the first closure.
	Rate  Probe        `json:",omitzero"`
	Pacer *limit.Pacer `json:",omitzero"`
	// Measured is what the rate was worked out from, or zero while it is a guess.
	Measured Stretch `json:",omitzero"`
	// Burst is what the server last accepted from a rest until it refused.
	Burst Stretch `json:",omitzero"`
	// Lenient says that the server has refused and soon accepted again, so it does not punish a refusal.
	Lenient bool `json:",omitzero"`
	// Windows run from the shortest to the longest.
	Windows [3]Window
	// Cap is on the requests that are open, or zero.
	Cap Probe `json:",omitzero"`
	// Unloaded is how long an answer may take with no queue, and Feedback how long a refusal takes.
	Unloaded, Feedback limit.Seconds `json:",omitzero"`
	Noise              Noise         `json:",omitzero"`
	Closure            Closure       `json:",omitzero"`
	Retreat            Retreat       `json:",omitzero"`
	// LastGap is the gap between probes that ended the last long closure.
	LastGap limit.Seconds `json:",omitzero"`

	Flow
	// CutAt is when a limit last changed. Requests that left before then say nothing of it.
	CutAt limit.Instant `json:",omitzero"`

	Notes Notes `json:"-"`

	config  *limit.Config
	traffic *limit.Traffic
}

// Notes is the evidence that has led to no conclusion yet. It can be lost at any time.
type Notes struct {
	suspicion suspicion
	answers   answers
	// peak is the most others that were open for an accepted request since the last closure.
	peak float64
}

// FromRate returns a learner that has measured a rate.
func FromRate(now limit.Instant, perSecond float64) Learner {
	l := Learner{Measured: Stretch{few, limit.TimeFor(few, perSecond)}, Lenient: true, Pacer: new(limit.NewPacer(now, perSecond, 1, 0))}
	l.Rate = Probe{Level: perSecond, Cycle: few}
	l.Resume(now)
	return l
}

// Attach gives the learner what it may read of its scope.
func (l *Learner) Attach(config *limit.Config, traffic *limit.Traffic) {
	l.config, l.traffic = config, traffic
}

// Resume readies a stored learner for traffic after a long rest. Its limits are
// tried afresh, and one that the traffic had left far behind is forgotten.
func (l *Learner) Resume(now limit.Instant) {
	if l.Rate.outgrown() {
		l.Rate, l.Pacer, l.Measured, l.Burst = Probe{}, nil, Stretch{}, Stretch{}
	}
	if l.Cap.outgrown() {
		l.Cap = Probe{}
	}
	l.State, l.Closure, l.Retreat, l.Rate.Progress, l.Cap.Progress = Open, Closure{}, Retreat{}, 0, 0
	l.beginRound(&l.Windows[len(l.Windows)-1], Mark{now, l.Passed})
	if l.Measured.Calls > 0 {
		// A short job should end before it is refused.
		l.Rate.Level = (1 - margin) * min(l.Rate.Level, l.Measured.rate())
		l.Rate.Cycle = resumedCycles * longestCycle(l.Rate.Level)
	}
	if l.Pacer != nil {
		l.Pacer.SetRate(now, l.Rate.value())
	}
}

// Learned says whether the learner holds a limit.
func (l *Learner) Learned() bool { return l.Pacer != nil || l.Cap.Level > 0 || l.Windows[0].Calls > 0 }

// Sound says whether the figures of a decoded learner are usable.
func (l *Learner) Sound() bool {
	paced := l.Pacer != nil && l.Pacer.Tokens.Depth() > 0 && l.Rate.sound()
	return l.State >= Open && l.State <= Contested && (paced || l.Pacer == nil && l.Rate == Probe{} && l.Measured == Stretch{}) &&
		(l.Cap.sound() || l.Cap == Probe{}) && l.Noise.Refused >= 0 && l.Noise.Seen >= l.Noise.Refused && l.Feedback >= 0
}

// Pacing returns the pacer, or nil if no rate has been learned.
func (l *Learner) Pacing() *limit.Pacer { return l.Pacer }

// Supply implements limit.Model.
func (l *Learner) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	switch {
	case l.State == Contested:
		l.endContest(now)
	case l.State == Shut && l.Closure.Probed > 0 && now >= l.Closure.Probed.Add(l.silence()):
		l.reopen(now)
	}
	available := limit.Places(l.mostOpen(), l.traffic.InFlight)
	if l.State == Shut {
		return available.And(l.shutSupply(now))
	}
	if l.Pacer != nil {
		available = available.And(l.Pacer.Supply(now, demand).By(limit.ByLearner))
	}
	for i := range l.Windows {
		available.Room = min(available.Room, max(1, l.Windows[i].room(l.Passed)))
	}
	return available
}

// Spend implements limit.Model.
func (l *Learner) Spend(now limit.Instant, count float64, demand limit.Demand) {
	if l.State == Shut {
		l.Closure.Probed, l.Passed = now, l.Passed+count
		return
	}
	l.renewRounds(now)
	l.send(now, count)
	// A limit is only tried while it is what holds calls back.
	if l.Pacer != nil {
		if l.Pacer.Tokens.Spend(now, count); l.State == Open && l.Pacer.Tokens.Level(now) < 1+demand.Spare() && !l.windowBinds() {
			l.Rate.advance(count)
		}
		l.pace(now)
	}
	if l.State == Open && l.Cap.Level > 0 && l.traffic.InFlight+count >= l.mostOpen() {
		l.Cap.advance(count)
	}
	l.expectClosure(now)
}

// Refund implements limit.Model.
func (l *Learner) Refund(now limit.Instant, count float64, _ limit.Demand) {
	l.Passed -= count
	switch {
	case l.State == Shut && l.traffic.InFlight == 0:
		// A probe that never left must not pass for one that was not refused.
		l.Closure.Probed = 0
	case l.State != Shut && l.Pacer != nil:
		l.Pacer.Tokens.Add(now, count)
	}
}

// Outlook implements limit.Model. Calls are failed early on its word, so it leaves out what is only a guess.
func (l *Learner) Outlook(now limit.Instant, calls float64) limit.Outlook {
	ahead := limit.Clear
	if l.Pacer != nil {
		if ahead = l.Pacer.Outlook(now, calls); l.Measured.Calls == 0 {
			ahead.Takes = l.Pacer.Outlook(now, min(calls, l.Rate.Cycle)).Takes
		}
	}
	if c := &l.Closure; l.State == Shut {
		ahead.Takes, ahead.BusyUntil = ahead.Takes+max(0, c.ProbeAt.Sub(now)), max(ahead.BusyUntil, c.ProbeAt)
		if c.Probes > 0 {
			ahead.BusyUntil = max(ahead.BusyUntil, min(c.Until, now.Add(limit.LongestReset)))
		}
	}
	for i := range l.Windows {
		if w := &l.Windows[i]; w.Proven && !w.Lifted {
			ahead = ahead.And(w.outlook(now, calls, l.Passed))
		}
	}
	return ahead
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
		l.Noise.accepted(&l.Notes.suspicion, l.belowLimits())
		l.Notes.peak = max(l.Notes.peak, ticket.Open)
		l.watchQueue(now, ticket, trip)
	}
}

// Dismissed takes a request whose outcome is another model's concern, or says nothing of a limit.
func (l *Learner) Dismissed(ticket limit.Ticket, refused bool) {
	if refused {
		l.Passed--
	}
	if l.State == Shut && l.Closure.isProbe(ticket) {
		l.Closure.Probed = 0
	}
}

// Refused takes a refusal that nothing else explains, or a failure that may be one.
func (l *Learner) Refused(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	refused := Mark{ticket.At, l.Passed - (l.traffic.Sent - ticket.Number)}
	l.Passed--
	timedOut := outcome.Failed && outcome.RoundTrip > max(l.traffic.Trip, longQueue)
	if !timedOut {
		l.Feedback = max(tick, (1-feedbackWeight)*cmp.Or(l.Feedback, outcome.RoundTrip)+feedbackWeight*outcome.RoundTrip)
	}
	switch {
	case l.State == Shut:
		l.stayShut(now, refused, ticket, outcome)
		return
	case l.State == Contested, l.State == Down && outcome.Failed, ticket.At < l.CutAt:
		return
	}
	l.State = Open
	l.Retreat.Refused++
	if !l.isEvidence(now, refused, outcome) {
		return
	}
	first := l.Notes.suspicion.first
	l.Notes.suspicion = suspicion{}
	switch {
	case timedOut:
		l.limitOpen(now, ticket.Open/2)
	case outcome.TooManyOpen || l.crowded(ticket.Open):
		l.limitOpen(now, crowdCut*ticket.Open)
	default:
		l.Cap, l.Notes.peak = Probe{}, 0
		l.State, l.Closure = Shut, Closure{First: first, Since: refused, Last: refused, Open: ticket.Open, Failing: outcome.Failed}
		l.stayShut(now, refused, ticket, outcome)
	}
}
