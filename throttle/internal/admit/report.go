package admit

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// notableChange is the least change of rate that is reported.
const notableChange = 0.02

// RateChange says that a scope's rate has moved.
type RateChange struct {
	Scope, Host string
	From, To    float64
}

// Places are the places under Rules.MaxOpen that an attempt holds.
type Places []*scope

// Receipt is what is left to do once an attempt has been reported.
type Receipt struct {
	Changes []RateChange
	// AnswerTime is how long before its deadline, if it has one, the call's next attempt must leave.
	AnswerTime time.Duration
	// Reusable says that the gate no longer refers to the Attempt.
	Reusable bool
}

// Report tells an admitted attempt's scopes what became of it.
func (g *Gate) Report(a *Attempt, outcome limit.Outcome) (receipt Receipt) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, principal := g.Now(), a.principal()
	outcome.RoundTrip = now.Sub(a.admittedAt)
	principal.inFlight--
	if g.timeTrip(now, a, &outcome); a.deadline != never {
		receipt.AnswerTime = g.answerTime(now, a).Duration()
	}
	if outcome.Result != limit.Unsent {
		principal.sent++
	}
	switch {
	case outcome.Result == limit.Refused:
		principal.refused++
		fallthrough
	case outcome.Overloaded:
		principal.refusing++
		outcome.PassedOver = a.History.Refused(now, principal.answered)
	case outcome.Result != limit.Unsent && outcome.Result != limit.Lost && !outcome.Failed:
		principal.answered, principal.answeredAt, principal.refusing = principal.answered+1, now, 0
	}

	for i := range a.stakes {
		stake := &a.stakes[i]
		if s := stake.scope; s.limiter != nil {
			s.limiter.Observe(now, stake.ticket, stake.role.hears(outcome))
			if g.config.WatchRates {
				receipt.Changes = s.appendRateChange(now, receipt.Changes)
			}
		}
	}
	g.leave(a)
	for i := range a.stakes {
		if s := a.stakes[i].scope; !s.queue.empty() {
			g.dispatch(now, s)
		}
	}
	receipt.Reusable = a.pins == 0
	return receipt
}

func (s *scope) appendRateChange(now limit.Instant, changes []RateChange) []RateChange {
	from, to := s.reportedRate, s.limiter.Status(now).Rate
	if max(from, to) <= (1+notableChange)*min(from, to) {
		return changes
	}
	s.reportedRate = to
	return append(changes, RateChange{Scope: s.label, Host: s.host, From: from, To: to})
}

// Release gives back an attempt's places.
func (g *Gate) Release(places Places) {
	if len(places) == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range places {
		s.open--
	}
	for _, s := range places {
		g.dispatch(g.Now(), s)
	}
}
