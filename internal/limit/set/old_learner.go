package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

// The learner finds a limit that the server does not state.
//
// A server that refuses has no allowance left. So between two refusals it gave
// exactly what it gained, and the requests that it accepted, over the time, are
// its rate: 500 accepted between refusals 10 s apart are 50 a second. The learner
// follows a probe (probe.go) from just below that rate, until the next refusal
// measures it again.
//
// A refusal reaches that rule only if nothing narrower explains it (judge.go).

// leeway is the pacer's rate, in estimates, while a cap does the limiting.
const leeway = 4

// Learner is the state of that search.
type Learner struct {
	Pacer
	Probe Probe
	// Empty is the last moment at which the server is known to have had no
	// allowance, if any. Measured says that a span has been measured.
	Empty    Tally
	Measured bool
	// Proof is a rate that the server has been seen to accept, or zero.
	Proof float64
	// CutAt is when the rate last fell. What left before then was sent at the old rate.
	CutAt Instant
	// Deepened counts the cuts made before the first measurement.
	Deepened int
	// AdvancedAt is when the probe last moved on.
	AdvancedAt Instant
	// Feedback is the round trip of a refusal.
	Feedback Seconds

	// Hit is the rate that was accepted up to the latest cluster of refusals.
	Hit float64
	// Premature counts the long spans in a row that ended before the probe had used what it saved.
	Premature int
	// Spare counts the refused requests whose slots others may take.
	Spare   float64
	Noise   Noise
	Descent Descent

	Run     Run
	Before  Before
	Closure *Closure
	// Opened is the start of the present round, and Round the last one.
	Opened Tally
	Round  Round
	// Lenient says that the server has refused and then accepted again at once.
	Lenient bool
	// Down says that the server has answered only 503 for so long that it is no limiter's doing.
	Down bool

	Open OpenCap

	Former Former

	set *Set
}

// Before is where the learner stood when a run of refusals began. If the run
// turns out to be a closure, what its first refusals changed is undone.
type Before struct {
	Probe Probe
	Proof float64
	Empty Tally
	// Pace is the rate at which requests were leaving.
	Pace float64
}

// Former is the state that only a fleet's members of the first release use. It
// is carried for them, and started afresh with each probe.
type Former struct {
	Since, PausedUntil Instant
	Fresh, Peak        float64
	Idle, Shut         Seconds
	Streak, Excuses    int
}

func newLearner(now Instant, set *Set, perSecond float64) *Learner {
	return &Learner{
		Pacer: NewPacer(now, perSecond, 1, set.config.Slack), Probe: guessAt(perSecond), set: set,
		CutAt: -1, Opened: set.Flow.Spell, Descent: Descent{From: set.Flow.Spell},
	}
}

// delay is the time from a refused request's leaving until the traffic has answered it.
func (l *Learner) delay() Seconds { return l.Feedback + l.set.config.Lag }

// pace sets the pacer to what the learner's state calls for.
func (l *Learner) pace(now Instant) {
	switch {
	case l.Open.Cap > 0 && now >= l.Open.RaiseAfter:
		l.SetRate(now, leeway*max(l.Probe.Estimate, RateOf(l.Open.Cap, max(l.set.Flow.Trip, l.Feedback))))
	default:
		l.SetRate(now, l.Probe.rate(l.delay()))
	}
}

// start begins a probe, after a refusal.
func (l *Learner) start(now Instant, probe Probe) {
	l.Probe, l.CutAt, l.AdvancedAt = probe.lasting(2*l.delay()), now, now
	l.Former, l.Spare = Former{Since: now}, 0
	l.pace(now)
	// Skipping a token leaves the server one in hand for requests that bunch up.
	l.Tokens.Set(now, min(l.Tokens.Level(now), 0, l.Tokens.Level(now)-min(1, Cushion.At(l.Rate()))))
}

func (l *Learner) Supply(now Instant, demand Demand) Supply {
	if c := l.Closure; c != nil {
		silence := max(leastSilence, silentTrips*l.Feedback)
		if c.Unanswered == 0 || now < c.Unanswered.Add(silence) {
			probe := ClosedUntil(now, c.ProbeAt).By(ByPause)
			if probe.Room = min(probe.Room, 1); c.Unanswered > 0 {
				probe.Wait = min(probe.Wait, c.Unanswered.Add(silence).Sub(now))
			}
			return probe
		}
		l.reopen(now, c.Unanswered)
	}
	paced := l.Pacer.Supply(now, demand)
	if l.Spare >= 1 {
		paced = Supply{Room: paced.Room + l.Spare}
	}
	return paced.By(ByLearner).And(Places(l.Open.Cap, l.set.Traffic.InFlight))
}

func (l *Learner) Spend(now Instant, count float64, _ Demand) {
	if c := l.Closure; c != nil {
		if c.schedule(now, l.Round.Gap, l.set.config.WaitLimit); c.Unanswered == 0 {
			c.Unanswered = now
		}
		return
	}
	spare := min(count, math.Floor(l.Spare))
	l.Spare -= spare
	l.Tokens.Spend(now, count-spare)
	l.advance(now, count)
	known := l.Noise.known()
	if l.Noise.send(count, l.view()); l.Noise.known() && !known {
		l.undoCuts()
	}
	l.pace(now)
}

// leastUse is the part of a rate that a fleet must send, for the rate to count as tried.
const leastUse = 0.25

// advance moves the probe on by the clock, for as long as traffic is using the rate.
func (l *Learner) advance(now Instant, count float64) {
	inUse := now < l.WantedUntil || l.set.Flow.Recent > blindCut*l.Rate()+1
	if l.set.config.Lag > 0 {
		// A lease that falls short waits on every pacer, whichever was the cause.
		inUse = inUse && l.set.Flow.Recent+1 > leastUse*l.Rate()
	}
	if inUse && !l.Down && l.Open.Cap == 0 {
		// A request vouches for little more than its own slot.
		l.Probe.Progress += min(now.Sub(l.AdvancedAt), TimeFor(count+1, l.Rate())+l.Slack).At(l.Probe.Estimate)
	}
	l.AdvancedAt = now
}

func (l *Learner) Outlook(now Instant, calls float64) Outlook {
	ahead := l.Pacer.Outlook(now, calls)
	if c := l.Closure; c != nil {
		shutUntil := max(c.ProbeAt, min(c.Until, now.Add(LongestReset)))
		ahead.Takes, ahead.BusyUntil = ahead.Takes+max(0, shutUntil.Sub(now)), max(ahead.BusyUntil, shutUntil)
	}
	return ahead
}

func (l *Learner) accept(now Instant, ticket Ticket) {
	l.Down = false
	l.Open.accept(now, ticket)
	if ticket.At > l.Run.LastAt {
		if l.Closure != nil {
			l.reopen(now, ticket.At)
		} else if l.Run.Length > 0 && ticket.At > l.Run.LastAt.Add(l.Feedback) {
			l.Lenient = true
		}
		if ticket.At > l.Run.LastAt.Add(l.Feedback) || l.CutAt == now {
			l.Run.Length = 0
		}
	}
}

// fail notes a request that had no usable response, and so shows nothing.
func (l *Learner) fail(now Instant) {
	if l.Closure != nil {
		l.Closure.Unanswered = 0
		l.noticeOutage(now)
	}
	l.Probe.Progress = max(0, l.Probe.Progress-l.Probe.Estimate/l.Rate())
}
