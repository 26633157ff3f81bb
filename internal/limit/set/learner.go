package set

import (
	. "github.com/evenpace-go/evenpace/internal/limit"
)

// This file is all that the set knows of the learner.

// unpacedRate stands for the rate of traffic that nothing paces, if that is slower.
const unpacedRate = 100

// learning is the learner's part of a set. Its exported fields are stored.
type learning struct {
	Learner *Learner `json:",omitzero"`
	Flow    Flow
	// handedAt is when the set took over another's count of requests, if ever.
	handedAt Instant
}

// learnerNotes is what a member carries from one visit to the next.
type learnerNotes struct{}

func (s *Set) learnerNotes() learnerNotes { return learnerNotes{} }

func (s *Set) recallLearner(learnerNotes) {}

func (s *Set) learnerModel() Model { return &s.learning }

func (s *Set) learned() bool { return s.Learner != nil }

// LearnerIsSound says that the figures of a decoded learner are usable.
func (s *Set) LearnerIsSound() bool {
	return s.Learner == nil || s.Learner.Probe.Estimate > 0 && s.Learner.Probe.Cycle > 0 && s.Learner.Tokens.Depth() > 0
}

// SetLearnedRate starts the learner from a rate that an earlier format stored. It comes before Configure.
func (s *Set) SetLearnedRate(now Instant, perSecond float64) {
	s.Learner = &Learner{Pacer: NewPacer(now, perSecond, 1, 0), Probe: guessAt(perSecond), CutAt: now, AdvancedAt: now, Measured: true}
}

func (s *Set) attachLearner(Instant) {
	if s.Learner != nil {
		s.Learner.set = s
	}
}

func (s *Set) resumeLearner(now Instant) {
	if s.Learner == nil {
		return
	}
	s.Learner = s.Learner.resumed(now)
	if s.Learner != nil && s.Learner.Open.Cap == 0 && s.config.Ramp.Provisional && s.Ramp != nil {
		// The ramp is only a guess at a server that is now known.
		s.Ramp.MoveTo(now, s.Learner.Rate())
	}
}

func (s *Set) handOverLearner(now Instant, to *Set) {
	to.Learner, to.Flow, to.handedAt = s.Learner, s.Flow, now
	s.Learner = nil
	if l := to.Learner; l != nil {
		// Its span was of other traffic.
		l.set, l.Empty = to, Tally{}
	}
}

func (s *Set) withdrawFromLearner(count float64) {
	f := &s.Flow
	f.Sent, f.Missed, f.Recent = max(0, f.Sent-count), f.Missed-count, max(0, f.Recent-count)
}

// ForgetUnsentProbe keeps a probe that never left from passing for one that was not refused.
func (s *Set) ForgetUnsentProbe() {
	if s.Learner != nil && s.Learner.Closure != nil && s.Traffic.InFlight == 0 {
		s.Learner.Closure.Unanswered = 0
	}
}

func (l *learning) Supply(now Instant, demand Demand) Supply {
	if l.Learner == nil {
		return Ample
	}
	available := l.Learner.Supply(now, demand)
	if c := l.Learner.Closure; c != nil {
		available.Reopens = c.reopens(now, l.Learner.set.config.WaitLimit)
	}
	return available
}

func (l *learning) Spend(now Instant, count float64, demand Demand) {
	if l.Flow.send(now, count); l.Learner != nil {
		l.Learner.Spend(now, count, demand)
	}
}

func (l *learning) Refund(now Instant, count float64, demand Demand) {
	if l.Flow.Missed += count; l.Learner != nil {
		l.Learner.Refund(now, count, demand)
	}
}

func (l *learning) Outlook(now Instant, calls float64) Outlook {
	if l.Learner == nil {
		return Clear
	}
	return l.Learner.Outlook(now, calls)
}

func (l *learning) Pacing() *Pacer {
	if l.Learner == nil {
		return nil
	}
	return &l.Learner.Pacer
}

// tellLearner takes every outcome but those that were unsent or abandoned. claimed says that
// another model accounts for a refusal, and wait is how much of its wait may bind other calls.
func (s *Set) tellLearner(now Instant, ticket Ticket, outcome Outcome, claimed bool, wait Seconds) {
	switch {
	case outcome.Result == Refused:
		// With nothing accepted yet and no other call to ask, the wait is all that we know.
		allWeKnow := wait > shortestPause && s.Flow.Trip == 0 && s.Traffic.InFlight == 0 && !s.contested(now)
		if allWeKnow && outcome.RetryAfter <= s.config.WaitLimit {
			s.PausedUntil = max(s.PausedUntil, now.Add(wait))
		}
		if wait <= shortestPause {
			wait = 0
		}
		if claimed {
			s.Flow.Missed++
		} else {
			s.learn(now, ticket, outcome, wait)
		}
	case outcome.Failed:
		s.fail(now, ticket, outcome)
	case !outcome.Excused:
		if s.Flow.accept(outcome.RoundTrip); s.Learner != nil {
			s.Learner.accept(now, ticket)
		}
	case s.Learner != nil:
		s.Learner.fail(now)
	}
}

// fail takes a server's error, or a request that had no response.
func (s *Set) fail(now Instant, ticket Ticket, outcome Outcome) {
	// A bare 503 is how some limiters refuse, but only among answers, and only
	// where the server has shown no other way.
	limiterKnown := s.Ramp != nil && !s.config.Ramp.Provisional || s.stated()
	// Earlier requests that are still open are being worked on, which is as good as an answer.
	working := s.Flow.Trip > 0 || s.Traffic.InFlight > s.Flow.Sent-ticket.Number+blindRun
	switch down := !working || s.Learner != nil && s.Learner.Down; {
	case outcome.Overloaded && !limiterKnown && !down:
		s.learn(now, ticket, outcome, 0)
	case s.Learner != nil:
		s.Learner.fail(now)
	}
}

func (s *Set) learn(now Instant, ticket Ticket, outcome Outcome, wait Seconds) {
	if ticket.Joined || ticket.At < s.handedAt {
		// It has no place in this set's count.
		return
	}
	if s.Learner == nil {
		s.Learner = newLearner(now, s, s.pacedRate())
	}
	s.Learner.refuse(now, ticket, outcome, wait)
}

// givenRate is what the pacers other than the learner's allow.
func (s *Set) givenRate() float64 {
	perSecond := max(unpacedRate, 2*s.Flow.Recent)
	for p := range s.pacers {
		if s.Learner == nil || p != &s.Learner.Pacer {
			perSecond = min(perSecond, p.Rate())
		}
	}
	return perSecond
}

// trueRate is the rate at which requests are leaving.
func (s *Set) trueRate(now Instant) float64 {
	if s.contested(now) && s.Flow.Rate() > s.pacedRate()/2 {
		return s.pacedRate()
	}
	return min(s.pacedRate(), s.Flow.Rate())
}

// pacedRate is the most that can have been leaving lately.
func (s *Set) pacedRate() float64 {
	if s.Learner == nil {
		return s.givenRate()
	}
	return min(s.givenRate(), s.Learner.Rate())
}

// contested says whether requests are waiting for a pacer.
func (s *Set) contested(now Instant) bool {
	for p := range s.pacers {
		if now < p.WantedUntil {
			return true
		}
	}
	return false
}
