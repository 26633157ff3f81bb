package limit

// The learner finds a limit that the server does not state.
//
// A server that refuses has no allowance left. So between two refusals it gave
// exactly what it gained, and the requests that it accepted, over the time, are
// its rate: 500 accepted between refusals 10 s apart are 50 a second. The learner
// follows a probe (probe.go) from just below that rate, until the next refusal
// measures it again.
//
// A refusal reaches that rule only if nothing narrower explains it. In order, it
// may be the fault of its own call (history.go), part of a closure (closure.go),
// noise (noise.go), or for too many open requests (opencap.go).

const (
	// blindCut is what is kept of a rate that was refused with nothing to measure.
	blindCut = 0.7
	// Each further refusal of the first episode keeps deeperCut of the rest, up to
	// deepestCut times: the more are refused, the further off we are.
	deeperCut, deepestCut = 0.85, 8
	// passedOverRun is the run of refusals needed, for each time that a call was
	// passed over, before that call's refusal counts.
	passedOverRun = 3
	// leeway is the pacer's rate, in estimates, while a cap does the limiting.
	leeway = 4
)

// Learner is the state of that search.
type Learner struct {
	Pacer
	Probe Probe
	// Empty is the last moment at which the server is known to have had no
	// allowance, and Earlier the one before. Measured says that there is one.
	Empty, Earlier Tally
	Measured       bool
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

	// Doubts counts the early refusals, and Peak is the best rate measured among them.
	Doubts int
	Peak   float64
	Noise  Noise
	Sample *Sample

	Run Run
	// Before and Pace are the probe and the true rate when the run began.
	Before  Probe
	Pace    float64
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

// Former is the state that only a fleet's members of the first release use. It
// is carried for them, and started afresh with each probe.
type Former struct {
	Since, PausedUntil Instant
	Fresh              float64
	Idle, Shut         Seconds
	Streak, Excuses    int
}

func newLearner(now Instant, set *Set, perSecond float64) *Learner {
	return &Learner{
		Pacer: newPacer(now, perSecond, 1, set.config.Slack), Probe: guessAt(perSecond), set: set,
		CutAt: -1, Opened: set.Flow.Spell, Earlier: set.Flow.Spell,
	}
}

// pace sets the pacer to what the learner's state calls for.
func (l *Learner) pace(now Instant) {
	switch {
	case l.Sample != nil:
		l.setRate(now, max(l.Sample.Rate, slowestRate))
	case l.Open.Cap > 0 && now >= l.Open.RaiseAfter:
		l.setRate(now, leeway*max(l.Probe.Estimate, rateOf(l.Open.Cap, max(l.set.Flow.Trip, l.Feedback))))
	default:
		l.setRate(now, l.Probe.rate(l.Feedback))
	}
}

// start begins a probe, after a refusal.
func (l *Learner) start(now Instant, probe Probe) {
	l.Probe, l.CutAt, l.AdvancedAt = probe.lasting(2*l.Feedback), now, now
	l.Former = Former{Since: now}
	l.pace(now)
	// Skipping a token leaves the server one in hand for requests that bunch up.
	l.Tokens.set(now, min(l.Tokens.level(now), 0, l.Tokens.level(now)-min(1, cushion.at(l.rate()))))
}

func (l *Learner) supply(now Instant, demand Demand) supply {
	if c := l.Closure; c != nil {
		silence := max(leastSilence, silentTrips*l.Feedback)
		if c.Unanswered == 0 || now < c.Unanswered.Add(silence) {
			probe := closedUntil(now, c.ProbeAt).by(ByPause)
			if probe.room = min(probe.room, 1); c.Unanswered > 0 {
				probe.wait = min(probe.wait, c.Unanswered.Add(silence).Sub(now))
			}
			return probe
		}
		l.reopen(now, c.Unanswered)
	}
	return l.Pacer.supply(now, demand).by(ByLearner).and(openSupply(l.Open.Cap, l.set.Traffic.InFlight))
}

func (l *Learner) spend(now Instant, count float64, _ Demand) {
	if c := l.Closure; c != nil {
		if c.schedule(now, l.Round.Gap, l.set.config.WaitLimit); c.Unanswered == 0 {
			c.Unanswered = now
		}
		return
	}
	l.Tokens.spend(now, count)
	if s := l.Sample; s != nil && l.set.Flow.Sent-s.From >= s.Size+l.Feedback.at(s.Rate) {
		l.endSample(now, s.Size, nil)
	}
}

func (l *Learner) outlook(now Instant, calls float64) outlook {
	ahead := l.Pacer.outlook(now, calls)
	if c := l.Closure; c != nil {
		shutUntil := max(c.ProbeAt, min(c.Until, now.Add(longestReset)))
		ahead.takes, ahead.busyUntil = ahead.takes+max(0, shutUntil.Sub(now)), max(ahead.busyUntil, shutUntil)
	}
	return ahead
}

// accept advances the probe by the clock, for as long as traffic is using the rate.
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
	inUse := now < l.WantedUntil || l.set.Flow.recent(now) > blindCut*l.rate()+1
	if inUse && l.Closure == nil && l.Sample == nil && l.Open.Cap == 0 && ticket.At > l.CutAt {
		// One answer vouches for little more than its own slot.
		l.Probe.Progress += min(now.Sub(l.AdvancedAt), timeFor(2, l.rate())+l.Slack).at(l.Probe.Estimate)
	}
	l.AdvancedAt = now
	l.pace(now)
}

// fail notes a request that had no usable response, and so is no sign of reopening.
func (l *Learner) fail() {
	if l.Closure != nil {
		l.Closure.Unanswered = 0
	}
}

// refuse takes a refusal that no stated quota explains, and the wait that it asked for.
func (l *Learner) refuse(now Instant, ticket Ticket, outcome Outcome, wait Seconds) {
	flow := &l.set.Flow
	before := flow.before(ticket)
	if l.Closure != nil {
		// A probe is part of the run, however the requests are numbered.
		l.Run.From.Sent = max(l.Run.From.Sent, ticket.Number-l.Run.Length)
	}
	if l.Closure == nil && l.Run.extend(before, ticket) {
		l.Before, l.Pace = l.Probe, min(l.set.pacedRate(), flow.rate())
	} else if l.Closure != nil {
		l.Run.Last, l.Run.LastAt = max(l.Run.Last, ticket.Number), max(l.Run.LastAt, ticket.At)
	}
	if flow.Missed++; l.Closure == nil && l.Run.Count < float64(passedOverRun*outcome.PassedOver) {
		return
	}
	l.Feedback = outcome.RoundTrip

	switch {
	case l.Closure != nil:
	case ticket.At <= l.CutAt:
		if !l.Measured && l.Deepened < deepestCut && l.Open.Cap == 0 {
			l.Deepened++
			l.Probe.Estimate = max(slowestRate, l.Probe.Estimate*deeperCut)
			l.pace(now)
		}
	case l.Sample != nil:
		if l.Sample.Refused++; l.Sample.Refused >= sampleRefusals {
			l.endSample(now, ticket.Number+1-l.Sample.From, &before)
		}
	case !l.Noise.explains(ticket.Number):
		l.lower(now, before, l.refusal(now, ticket.Open, outcome.TooManyOpen))
	}
	if l.Closure == nil && (outcome.BindsScope && wait > 0 && wait <= l.set.config.WaitLimit || l.Run.shut(l.Noise.share(), wait > 0)) {
		l.Closure, l.Sample = &Closure{Since: l.Run.From.At}, nil
	}
	if c := l.Closure; c != nil {
		c.refuse(now, wait, outcome)
		c.schedule(now, l.Round.Gap, l.set.config.WaitLimit)
		if c.Unanswered = 0; l.Run.Last+1 < flow.Sent {
			c.Unanswered = flow.LastSend
		}
		if c.Overloaded && now > c.Since.Add(costlyClosure) {
			l.Closure, l.Down, l.Measured, l.Run.Length = nil, true, false, 0
			l.start(now, l.Before)
		}
	}
}

func (l *Learner) refusal(now Instant, open float64, declared bool) refusal {
	return refusal{now: now, open: open, paced: l.Probe.Estimate, trip: l.set.Flow.Trip, feedback: l.Feedback, declared: declared}
}

// lower answers a refusal that is about the limit. empty is the tally before the refused request.
func (l *Learner) lower(now Instant, empty Tally, r refusal) {
	capped := l.Open.Cap > 0
	switch {
	case l.CutAt < 0:
		l.Open.explains(r)
		l.start(now, guessAt(blindCut*l.rate()))
	case l.Open.explains(r):
		l.start(now, l.Probe)
	case capped:
		l.start(now, guessAt(l.Probe.Estimate))
	case l.Empty == Tally{}:
		// The estimate came from a store, with no count to go with it.
		l.start(now, measuredAt(min(l.Probe.Estimate, l.rate()), l.Probe.Progress))
	default:
		l.measure(now, l.Empty, empty, false)
		return
	}
	l.Empty = empty
}
