package limit

import "math"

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
	// feedbackWeight is the part that each refusal has in their mean round trip.
	feedbackWeight = 0.25
	// prematureRun premature refusals make the next one suspect: a measured limit does not keep coming early.
	prematureRun = 3
	// calmShare is more than noise usually refuses, and less than a first guess at a limit does.
	calmShare = 0.25
	// nearHit is how close to where a cluster came an estimate must be, to owe nothing to noise.
	nearHit = 0.9
	// leeway is the pacer's rate, in estimates, while a cap does the limiting.
	leeway = 4
)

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
	Hit     float64
	Descent Descent
	// Premature counts the long spans in a row that ended before the probe had used what it saved.
	Premature int
	// Spare counts the refused requests whose slots others may take.
	Spare float64
	Noise Noise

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
		Pacer: newPacer(now, perSecond, 1, set.config.Slack), Probe: guessAt(perSecond), set: set,
		CutAt: -1, Opened: set.Flow.Spell, Descent: Descent{From: set.Flow.Spell},
	}
}

// delay is the time from a refused request's leaving until the traffic has answered it.
func (l *Learner) delay() Seconds { return l.Feedback + l.set.config.Lag }

// pace sets the pacer to what the learner's state calls for.
func (l *Learner) pace(now Instant) {
	switch {
	case l.Open.Cap > 0 && now >= l.Open.RaiseAfter:
		l.setRate(now, leeway*max(l.Probe.Estimate, rateOf(l.Open.Cap, max(l.set.Flow.Trip, l.Feedback))))
	default:
		l.setRate(now, l.Probe.rate(l.delay()))
	}
}

// start begins a probe, after a refusal.
func (l *Learner) start(now Instant, probe Probe) {
	l.Probe, l.CutAt, l.AdvancedAt = probe.lasting(2*l.delay()), now, now
	l.Former, l.Spare = Former{Since: now}, 0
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
	paced := l.Pacer.supply(now, demand)
	if l.Spare >= 1 {
		paced = supply{room: paced.room + l.Spare}
	}
	return paced.by(ByLearner).and(openSupply(l.Open.Cap, l.set.Traffic.InFlight))
}

func (l *Learner) spend(now Instant, count float64, _ Demand) {
	if c := l.Closure; c != nil {
		if c.schedule(now, l.Round.Gap, l.set.config.WaitLimit); c.Unanswered == 0 {
			c.Unanswered = now
		}
		return
	}
	spare := min(count, math.Floor(l.Spare))
	l.Spare -= spare
	l.Tokens.spend(now, count-spare)
	l.advance(now, count)
	known := l.Noise.known()
	if l.Noise.send(count, l.view()); l.Noise.known() && !known {
		l.undoCuts()
	}
	l.pace(now)
}

func (l *Learner) view() view {
	return view{
		// While refused requests are replaced, a limit refuses each replacement a round trip later.
		limited: 1 / (l.Feedback.at(min(l.rate(), l.set.Flow.rate())) + 2),
		safe:    l.set.pacedRate() < l.Proof*(1+leastMargin/2) || l.Open.Cap > 0 && !l.Open.raised(),
	}
}

// undoCuts follows the discovery of noise. Only a cluster still says where the limit is.
func (l *Learner) undoCuts() {
	switch {
	case l.Hit == 0:
		l.Probe = guessAt(max(l.Probe.Estimate, blindCut*l.set.givenRate()))
	case l.Probe.Estimate < nearHit*l.Hit:
		l.Probe = guessAt(l.Probe.Estimate)
	}
}

// advance moves the probe on by the clock, for as long as traffic is using the rate.
func (l *Learner) advance(now Instant, count float64) {
	inUse := now < l.WantedUntil || l.set.Flow.Recent > blindCut*l.rate()+1
	if inUse && !l.Down && l.Open.Cap == 0 {
		// A request vouches for little more than its own slot.
		l.Probe.Progress += min(now.Sub(l.AdvancedAt), timeFor(count+1, l.rate())+l.Slack).at(l.Probe.Estimate)
	}
	l.AdvancedAt = now
}

func (l *Learner) outlook(now Instant, calls float64) outlook {
	ahead := l.Pacer.outlook(now, calls)
	if c := l.Closure; c != nil {
		shutUntil := max(c.ProbeAt, min(c.Until, now.Add(longestReset)))
		ahead.takes, ahead.busyUntil = ahead.takes+max(0, shutUntil.Sub(now)), max(ahead.busyUntil, shutUntil)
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
func (l *Learner) fail() {
	if l.Closure != nil {
		l.Closure.Unanswered = 0
	}
	l.Probe.Progress = max(0, l.Probe.Progress-l.Probe.Estimate/l.rate())
}

// refuse takes a refusal that no stated quota explains, and the wait that it asked for.
func (l *Learner) refuse(now Instant, ticket Ticket, outcome Outcome, wait Seconds) {
	flow := &l.set.Flow
	before := flow.before(ticket)
	if l.Closure != nil {
		// A probe is part of the run, however the requests are numbered.
		l.Run.From.Sent = max(l.Run.From.Sent, ticket.Number-l.Run.Length)
	}
	repeated := l.Run.Length > 0 && ticket.Demand.Call != 0 && ticket.Demand.Call == l.Run.Call
	if l.Closure == nil && l.Run.extend(before, ticket) {
		l.Before = Before{l.Probe, l.Proof, l.Empty, l.set.trueRate(now)}
	} else if l.Closure != nil {
		l.Run.Last, l.Run.LastAt = max(l.Run.Last, ticket.Number), max(l.Run.LastAt, ticket.At)
	}
	if ticket.Number < l.Empty.Sent {
		// It was overtaken by the refusal that began the span.
		l.Empty.Passed--
	}
	suspect := outcome.PassedOver > 1 || l.calm(before)
	if flow.Missed++; suspect && l.Closure == nil && l.Run.Count < float64(passedOverRun*outcome.PassedOver) {
		l.replace()
		return
	}
	if l.Closure == nil {
		l.Noise.count(l.view())
	}
	l.Feedback += (outcome.RoundTrip - l.Feedback) * feedbackWeight
	if l.CutAt < 0 {
		l.Feedback = outcome.RoundTrip
	}

	switch {
	case l.Closure != nil, repeated && l.Run.Length > 1:
	case ticket.At <= l.CutAt:
		if !l.Measured && l.Deepened < deepestCut && l.Open.Cap == 0 {
			l.Deepened++
			l.Probe.Estimate = max(slowestRate, l.Probe.Estimate*deeperCut)
			if l.Deepened >= blindRun {
				l.Hit = l.Probe.Estimate
			}
			l.pace(now)
		}
	default:
		l.judge(now, ticket, before, l.refusal(now, ticket.Open, outcome.TooManyOpen))
	}
	if l.Closure == nil && (outcome.BindsScope && wait > 0 && wait <= l.set.config.WaitLimit || l.Run.shut(l.noiseShare(), wait > 0)) {
		l.Closure = &Closure{Since: l.Run.From.At}
	}
	if c := l.Closure; c != nil {
		c.refuse(now, wait, outcome)
		c.schedule(now, l.Round.Gap, l.set.config.WaitLimit)
		if c.Unanswered = 0; l.Run.Last+1 < flow.Sent {
			c.Unanswered = flow.LastSend
		}
		if c.Overloaded && now > c.Since.Add(costlyClosure) {
			l.Closure, l.Down, l.Measured, l.Run.Length = nil, true, false, 0
			l.start(now, l.Before.Probe)
		}
	}
}

// calm says that few have been refused since the span began, so that a refusal
// may have another cause than the rate.
func (l *Learner) calm(at Tally) bool {
	return l.Noise.known() || between(l.Empty, at).share() < calmShare
}

// belowProof says that the server has accepted more than is being sent.
func (l *Learner) belowProof() bool {
	return l.set.pacedRate() < l.Proof
}

// noiseShare is zero unless noise is known.
func (l *Learner) noiseShare() float64 {
	if !l.Noise.known() {
		return 0
	}
	return l.Noise.share()
}

// judge takes a refusal that is no part of a closure or of an earlier episode.
func (l *Learner) judge(now Instant, ticket Ticket, before Tally, r refusal) {
	if l.noiseShare() == 0 && l.Noise.Pending == 0 && !(l.belowProof() && l.calm(before)) && l.Premature < prematureRun {
		// With nothing accepted since the last refusal there is nothing new to measure.
		if l.Run.Length == 1 || before.Passed > l.Run.From.Passed {
			l.lower(now, before, r, loneRefusal)
		}
		return
	}
	// With no call to take the refused one's place, a limit would show no cluster.
	testable := ticket.Demand.Backlog != 1 && l.Spare < l.mostSpare() || between(l.Empty, before).share() < lightShare
	if !testable || !l.Noise.tolerate(l.view()) {
		l.lower(now, before, r, cluster)
		return
	}
	if l.replace(); l.Open.suspect(r) {
		l.Noise = Noise{}
		l.start(now, l.Probe)
	}
}

// replace lets another request have a refused one's slot.
func (l *Learner) replace() { l.Spare = min(l.Spare+1, l.mostSpare()) }

func (l *Learner) mostSpare() float64 { return mostCluster + l.Slack.at(l.rate()) }

func (l *Learner) refusal(now Instant, open float64, declared bool) refusal {
	return refusal{now: now, open: open, paced: l.Probe.Estimate, passed: l.set.Flow.Sent - l.set.Flow.Missed, trip: l.set.Flow.Trip, feedback: l.Feedback, declared: declared}
}

// lower answers a refusal that is about the limit. empty is the tally before the refused request.
func (l *Learner) lower(now Instant, empty Tally, r refusal, end spanEnd) {
	capped := l.Open.Cap > 0
	switch {
	case l.CutAt < 0:
		l.Open.explains(r)
		l.start(now, guessAt(blindCut*l.rate()))
	case l.Open.explains(r):
		l.start(now, l.Probe)
	case capped:
		l.start(now, guessAt(max(l.Probe.Estimate, blindCut*rateOf(r.open, r.trip))))
	case l.Empty == Tally{} && blindCut*l.rate() > l.Probe.Estimate:
		// The probe has left a stored estimate far behind.
		l.start(now, guessAt(blindCut*l.rate()))
	case l.Empty == Tally{}:
		// The estimate came from a store, with no count to go with it.
		l.start(now, guessAt(min(l.Probe.Estimate, l.rate())).from(l.Proof).trusted(l.Probe.Progress*trustedSpans))
	default:
		l.measure(now, l.Empty, empty, end)
		return
	}
	l.Empty = empty
}
