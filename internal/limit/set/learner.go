package set

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
)

// This file is all that the set knows of the learner.

// learning is the learner's part of a set. Its exported fields are stored.
type learning struct {
	Learner learn.Learner
	// handedAt is when the set took over another's count of requests, if ever.
	handedAt limit.Instant
}

// learnerNotes is what a member carries from one visit to the next.
type learnerNotes = learn.Notes

func (s *Set) learnerNotes() learnerNotes { return s.Learner.Notes }

func (s *Set) recallLearner(notes learnerNotes) { s.Learner.Notes = notes }

func (s *Set) learnerModel() limit.Model { return &s.Learner }

func (s *Set) learned() bool { return s.Learner.Learned() }

// LearnerIsSound says that the figures of a decoded learner are usable.
func (s *Set) LearnerIsSound() bool { return s.Learner.Sound() }

// SetLearnedRate starts the learner from a rate that an earlier format stored. It comes before Configure.
func (s *Set) SetLearnedRate(now limit.Instant, perSecond float64) {
	s.Learner = learn.FromRate(now, perSecond)
}

func (s *Set) attachLearner(limit.Instant) { s.Learner.Attach(s.config, &s.Traffic) }

func (s *Set) resumeLearner(now limit.Instant) {
	s.Learner.Resume(now)
	if pacer := s.Learner.Pacing(); pacer != nil && s.Ramp != nil && s.config.Ramp.Provisional {
		// The ramp is only a guess at a server that is now known.
		s.Ramp.MoveTo(now, pacer.Rate())
	}
}

func (s *Set) handOverLearner(now limit.Instant, to *Set) {
	to.Learner, to.handedAt, s.Learner = s.Learner, now, learn.Learner{}
	s.attachLearner(now)
	to.attachLearner(now)
}

func (s *Set) withdrawFromLearner(float64) {}

// ForgetUnsentProbe does nothing.
func (s *Set) ForgetUnsentProbe() {}

// tellLearner takes every outcome but those that were unsent or abandoned. claimed says that
// another model accounts for a refusal, and wait is how much of its wait may bind other calls.
func (s *Set) tellLearner(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome, claimed bool, wait limit.Seconds) {
	refused := outcome.Result == limit.Refused
	if wait <= shortestPause {
		wait = 0
	}
	// With nothing answered yet and no other call to ask, the wait is all that we know.
	alone := s.Traffic.Trip == 0 && s.Traffic.InFlight == 0 && ticket.Demand.Backlog <= 1
	if refused && alone && outcome.RetryAfter <= s.config.WaitLimit {
		s.PausedUntil = max(s.PausedUntil, now.Add(wait))
	}
	switch outcome.RetryAfter = wait; {
	case ticket.Joined || ticket.At < s.handedAt:
		// It has no place in this set's count.
	case refused && !claimed, s.mayBeRefusal(ticket, outcome):
		s.Learner.Refused(now, ticket, outcome)
	case refused, outcome.Failed, outcome.Excused:
		s.Learner.Dismissed(ticket, refused)
	default:
		s.Learner.Answered(now, ticket, outcome.RoundTrip)
	}
}

// mayBeRefusal says whether a failure may be how the server sheds load. It must
// be seen to work, and must have shown no other way of refusing.
func (s *Set) mayBeRefusal(ticket limit.Ticket, outcome limit.Outcome) bool {
	// Earlier requests that are still open are being worked on, which is as good as an answer.
	working := s.Traffic.Trip > 0 || s.Traffic.InFlight > s.Traffic.Sent-ticket.Number+1
	limiterKnown := s.stated() || s.config.Ramp.Floor > 0 && (s.Ramp == nil || !s.config.Ramp.Provisional)
	timedOut := outcome.Failed && outcome.Result == limit.Lost && outcome.RoundTrip > max(s.Traffic.Trip, shortestPause)
	return (outcome.Overloaded || timedOut) && working && !limiterKnown
}
