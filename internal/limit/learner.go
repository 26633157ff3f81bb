package limit

import "math"

const (
	blindCut    = 0.7
	deepestCut  = 8
	holdMargin  = 0.02
	slowestRate = 1.0 / 60
	// A probe reaches the estimate again after this many requests or seconds,
	// whichever is longer. That bounds the share of requests that it costs.
	cycleRequests = 600.0
	cycleTime     = 8.0
	firstPause    = 0.1
	longestPause  = 30.0
	// A probe that gets this far above its own mean started too low.
	surprise = 1.06
	// futileCuts in a row show that the refusals do not depend on our rate.
	futileCuts = 6
	// One outage can spoil two measurements: the one that it ends, and the next.
	// They are excused once steadyRequests have gone by with no long closure.
	outageExcuses, steadyRequests = 2, 200
)

// Learner finds a limit that the server does not state. At two refusals the
// server's allowance was equally empty, so what it accepted between them is
// its rate. The learner holds just below that, then probes along a cubic:
// slowly near the estimate, and faster the longer nothing is refused.
type Learner struct {
	Pacer
	Estimate, Margin float64
	// Cycle is the number of requests after which the rate reaches Estimate.
	Cycle float64
	// Accepted, Idle and Shut are measured from Since, the last refusal that
	// counted or the end of the pause that it asked for. Shut is the time spent
	// waiting on the server. Fresh leaves out what was already in flight.
	Since               Instant
	Accepted, Fresh     float64
	Idle, Shut          Seconds
	heldUntil           Instant
	EpisodeAt, LastSend Instant
	// Streak counts episodes with nothing accepted between them.
	Streak      int
	PausedUntil Instant
	// Cuts counts the refusals in a row that came before any probe, and Peak
	// is the estimate before them.
	Cuts int
	Peak float64
	// Deepened counts the cuts made before the first measurement.
	Deepened int
	// Excuses is how many long closures may still pass as an outage.
	Excuses int
}

func newLearner(now Instant, pause Seconds, refusedAt float64, slack Seconds) *Learner {
	l := &Learner{Pacer: newPacer(now, refusedAt, 1, slack), LastSend: now}
	l.hold(now, refusedAt*blindCut, holdMargin, 20)
	l.Since = l.Since.Add(pause)
	return l
}

func (l *Learner) hold(now Instant, estimate, margin, cycle float64) {
	l.Estimate, l.Margin, l.Cycle = max(estimate, slowestRate), margin, cycle
	l.Since, l.EpisodeAt, l.Accepted, l.Fresh, l.Idle, l.Shut, l.Streak = now, now, 0, 0, 0, 0, 0
	l.setRate(now, l.target())
	// Skipping a token leaves the server one in hand for requests that bunch up.
	l.Tokens.set(now, -min(1, cushion.at(l.rate())))
}

func (l *Learner) target() float64 {
	past := l.Accepted/l.Cycle - 1
	return l.Estimate * (1 + l.Margin*past*past*past)
}

// outgrown says that the probe has gone so far that the old limit is gone.
func (l *Learner) outgrown() bool { return l.rate() > max(20*l.Estimate, 1000) }

func (l *Learner) supply(now Instant, demand Demand) supply {
	s := l.Pacer.supply(now, demand).and(closedUntil(now, l.PausedUntil))
	if l.Streak > 0 {
		s.room = min(s.room, 1)
	}
	return s.by(ByLearner)
}

func (l *Learner) pause() Seconds {
	return Seconds(min(longestPause, firstPause*math.Pow(1.6, float64(l.Streak-1))))
}

// spend takes heldUntil, the end of the scope's last pause, which is not idle time.
func (l *Learner) spend(now Instant, count float64, _ Demand) {
	openedAt := min(now, max(l.LastSend, l.PausedUntil, l.heldUntil))
	l.Shut += max(0, openedAt.Sub(max(l.LastSend, l.Since)))
	l.Idle += max(0, now.Sub(openedAt)-timeFor(2*count, l.rate())-l.Slack)
	l.LastSend = now
	l.Tokens.spend(now, count)
	if l.Streak > 0 {
		l.PausedUntil = now.Add(l.pause())
	}
}

func (l *Learner) accept(now Instant, ticket Ticket) {
	if ticket.At > l.EpisodeAt {
		l.Fresh++
		l.Streak, l.PausedUntil = 0, min(l.PausedUntil, now)
	}
	l.Accepted++
	l.setRate(now, l.target())
}

// skip leaves a failed request's slot out of the measurement.
func (l *Learner) skip(now Instant) {
	l.Since = max(l.Since, min(now, l.Since.Add(timeFor(1, l.rate()))))
}

// refuse takes the pause that the refusal put on the scope, or zero.
func (l *Learner) refuse(now Instant, pause Seconds, ticket Ticket) {
	if ticket.At <= l.EpisodeAt {
		if l.Streak == 0 && l.Deepened < deepestCut {
			// With nothing measured, the more an episode refuses the further off we are.
			l.Deepened++
			l.Estimate = max(slowestRate, l.Estimate*0.85)
			l.setRate(now, l.target())
		}
		return
	}
	if l.Fresh < 3 || l.Streak > 0 {
		// The server is shut, which says nothing of its rate. Ask one at a time.
		l.Streak++
		l.EpisodeAt, l.PausedUntil = now, now.Add(l.pause())
		return
	}
	l.measure(now, pause)
	l.Since, l.Deepened = l.Since.Add(pause), deepestCut
}

// measure times a window from one opening to the next, since refusals can fall anywhere in it.
func (l *Learner) measure(now Instant, pause Seconds) {
	elapsed := max(now.Sub(l.Since), 0.001) + pause
	measured := min(rateOf(l.Accepted+1, elapsed), l.rate())
	// The count may be off by a request or two, and the time by how long the server was shut.
	margin := clamp(max(2/l.Accepted, float64(min(l.Shut+pause, 0.5)/elapsed)), holdMargin, 0.2)
	cycle := clamp(6*l.Accepted, 20, max(cycleRequests, cycleTime*measured))
	probed, open := l.Accepted > l.Cycle, l.Shut+pause < elapsed/5
	if open && l.Accepted >= steadyRequests {
		l.Excuses = outageExcuses
	}
	surprised := probed && l.rate() > surprise*measured && l.Accepted > min(2.5*l.Cycle, steadyRequests)
	switch {
	case !open && l.Excuses > 0:
		// A server that held to a steady rate and then shut may only be down.
		l.Excuses--
		l.hold(now, l.Estimate, l.Margin, l.Cycle)
	case l.Idle > elapsed/5 || open && measured < blindCut*l.rate() && l.Accepted > 4*l.Cycle:
		// Much of the server's allowance went unused, so the mean is too low.
		l.Cuts, l.Peak = 0, 0
		l.hold(now, max(measured, blindCut*l.rate()), holdMargin, 20)
	case open && surprised:
		// The truth is between the mean and the latest rate. Too high a guess
		// costs one refusal, which measures it; too low a guess lasts.
		l.Cuts, l.Peak = 0, 0
		l.hold(now, (measured+l.rate())/2, min(margin, 2*holdMargin), min(cycle, max(20, l.Accepted/4)))
	case probed || l.Peak == 0:
		l.Cuts, l.Peak = 0, measured
		l.hold(now, measured, margin, cycle)
	case l.Cuts+1 == futileCuts:
		l.Cuts = 0
		l.hold(now, l.Peak, margin, cycle)
	default:
		l.Cuts++
		l.hold(now, measured, margin, cycle)
	}
}
