// Package set composes the models that guard one scope, and hands each outcome
// to the model that it is evidence for.
package set

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/cost"
	"github.com/evenpace-go/evenpace/internal/limit/known"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
	"github.com/evenpace-go/evenpace/internal/limit/quota"
	"github.com/evenpace-go/evenpace/internal/limit/ramp"
)

// Set is all the models that guard one scope. They are charged together.
type Set struct {
	config *limit.Config
	// handedAt is when the set took over another's count of requests, if ever.
	handedAt limit.Instant

	Ramp                     *ramp.Ramp       `json:",omitzero"`
	Known                    *known.Rate      `json:",omitzero"`
	Ceiling                  *limit.Pacer     `json:",omitzero"`
	Published, PublishedLong *known.Published `json:",omitzero"`
	Quotas                   quota.Quotas
	Costs                    cost.Quotas `json:",omitempty"`
	Learner                  learn.Learner

	Traffic     limit.Traffic
	PausedUntil limit.Instant `json:",omitzero"`
	// Answered says that some request has had a response that was no failure.
	Answered bool
}

// New returns the models that config calls for. It keeps config.
func New(now limit.Instant, config *limit.Config) *Set {
	s := &Set{}
	if config.Ramp.Floor > 0 {
		s.Ramp = ramp.New(now, config)
	}
	s.Configure(now, config)
	s.Quotas.Restart(now)
	return s
}

// Configure gives a decoded set its config, which wins over the stored figures.
func (s *Set) Configure(now limit.Instant, config *limit.Config) {
	s.config = config
	switch burst := float64(config.Burst); {
	case config.Rate == 0:
		s.Known = nil
	case s.Known == nil:
		s.Known = &known.Rate{Pacer: limit.NewPacer(now, config.Rate, burst, config.Slack)}
	default:
		s.Known.Burst, s.Known.Slack = burst, config.Slack
		s.Known.SetRate(now, config.Rate)
	}
	switch {
	case config.MaxRate == 0:
		s.Ceiling = nil
	case s.Ceiling == nil:
		s.Ceiling = new(limit.NewPacer(now, config.MaxRate, 1, config.Slack))
	default:
		s.Ceiling.Slack = config.Slack
		s.Ceiling.SetRate(now, config.MaxRate)
	}
	switch {
	case config.Ramp.Floor == 0:
		s.Ramp = nil
	case s.Ramp == nil && !config.Ramp.Provisional:
		s.Ramp = ramp.New(now, config)
	}
	if s.Ramp != nil {
		s.Ramp.Attach(config, &s.Traffic)
	}
	s.Published = s.Published.With(config.Published.Calls, config.Published.Per, &s.Traffic)
	s.PublishedLong = s.PublishedLong.With(config.Published.LongCalls, config.Published.LongPer, &s.Traffic)
	s.Quotas.Attach(config, &s.Traffic)
	s.Learner.Attach(config, &s.Traffic)
	for p := range s.Pacers {
		p.Slack = config.Slack
	}
}

// models is the one list of what a set holds.
func (s *Set) models(yield func(limit.Model) bool) {
	if (s.Ramp == nil || yield(s.Ramp)) && (s.Known == nil || yield(s.Known)) && (s.Ceiling == nil || yield(s.Ceiling)) && yield(&s.Learner) {
		s.counters(yield)
	}
}

// counters are the models that count requests, and do not space them.
func (s *Set) counters(yield func(limit.Model) bool) {
	more := (s.Published == nil || yield(s.Published)) && (s.PublishedLong == nil || yield(s.PublishedLong))
	for _, q := range s.Quotas.List {
		more = more && yield(q)
	}
	for _, q := range s.Costs {
		more = more && yield(q)
	}
}

// Pacers yields those of the models that space requests.
func (s *Set) Pacers(yield func(*limit.Pacer) bool) {
	for m := range s.models {
		if paced, ok := m.(interface{ Pacing() *limit.Pacer }); ok && paced.Pacing() != nil && !yield(paced.Pacing()) {
			return
		}
	}
}

// ownSupply is what the set admits, apart from its models. Inside Supply it would deepen every waiting call's stack.
func (s *Set) ownSupply(now limit.Instant) limit.Supply {
	mostOpen := float64(s.config.MaxOpen)
	if s.config.Published.FirstAlone && !s.Answered {
		mostOpen = 1
	}
	return limit.ClosedUntil(now, s.PausedUntil).By(limit.ByPause).And(limit.Places(mostOpen, s.Traffic.InFlight))
}

// Supply is what all the models admit.
func (s *Set) Supply(now limit.Instant, demand limit.Demand) limit.Supply {
	total := s.ownSupply(now)
	for m := range s.models {
		total = total.And(m.Supply(now, demand))
	}
	return total
}

// Check says whether a request may go now. It spends nothing.
func (s *Set) Check(now limit.Instant, demand limit.Demand) limit.Hold {
	available := s.Supply(now, demand)
	if available.Room >= 1 {
		return limit.Hold{}
	}
	for p := range s.Pacers {
		p.Wanted(now, demand)
	}
	return limit.Hold{Wait: available.Wait, Cause: available.Cause, Reopens: available.Reopens}
}

// Spend admits a request that Check has just passed.
func (s *Set) Spend(now limit.Instant, demand limit.Demand) limit.Ticket {
	return s.spend(now, 1, demand)
}

func (s *Set) ticket(now limit.Instant, demand limit.Demand) limit.Ticket {
	return limit.Ticket{At: now, Settled: s.Traffic.Settled, Number: s.Traffic.Sent, Open: s.Traffic.InFlight, Demand: demand}
}

func (s *Set) spend(now limit.Instant, count float64, demand limit.Demand) limit.Ticket {
	ticket := s.ticket(now, demand)
	for m := range s.models {
		m.Spend(now, count, demand)
	}
	s.Traffic.Sent += count
	s.Traffic.Open(count, demand.Cost)
	return ticket
}

// Join takes on a request that left at an earlier time, before it was known to
// belong to the set.
func (s *Set) Join(now, leftAt limit.Instant, demand limit.Demand) limit.Ticket {
	for m := range s.counters {
		m.Spend(now, 1, demand)
	}
	s.Traffic.Open(1, demand.Cost)
	return limit.Ticket{At: leftAt, Settled: s.Traffic.Settled, Demand: demand, Joined: true}
}

// HandOver gives what refusals have taught the set to another.
func (s *Set) HandOver(now limit.Instant, to *Set) {
	to.Traffic.Sent, to.PausedUntil, s.PausedUntil = s.Traffic.Sent, s.PausedUntil, 0
	to.Learner, to.handedAt, s.Learner = s.Learner, now, learn.Learner{}
	s.Learner.Attach(s.config, &s.Traffic)
	to.Learner.Attach(to.config, &to.Traffic)
}

// refund takes back requests that were admitted and never sent.
func (s *Set) refund(now limit.Instant, count float64, demand limit.Demand) {
	s.Traffic.InFlight = max(0, s.Traffic.InFlight-count)
	for m := range s.models {
		m.Refund(now, count, demand)
	}
}

// outlook is that of all the models together.
func (s *Set) outlook(now limit.Instant, calls float64) limit.Outlook {
	total := limit.Outlook{Rate: limit.Clear.Rate, BusyUntil: s.PausedUntil}
	for m := range s.models {
		total = total.And(m.Outlook(now, calls))
	}
	total.Takes += max(0, s.PausedUntil.Sub(now))
	return total
}

// Status changes nothing that time alone would not.
func (s *Set) Status(now limit.Instant) limit.Status {
	status := limit.Unlimited
	for m := range s.models {
		perSecond, others := m.Outlook(now, 0).Rate, 0.0
		if q, isQuota := m.(*quota.Quota); isQuota {
			others = q.Others()
		}
		// A ceiling and a guessed ramp are ours, and say nothing of the server.
		ours := m == limit.Model(s.Ceiling) || m == limit.Model(s.Ramp) && s.config.Ramp.Provisional
		if status.Rate = min(status.Rate, perSecond); !ours && perSecond < status.Limit*(1-status.Others) {
			status.Limit, status.Others = perSecond/(1-others), others
		}
	}
	for i, q := range s.Quotas.List {
		status.Quotas = append(status.Quotas, q.Status(now))
		if left := status.Quotas[i].Remaining; i == 0 || left < status.Balance {
			status.Balance = left
		}
	}
	for _, q := range s.Costs {
		status.Quotas = append(status.Quotas, q.Status(now))
	}
	return status
}

// Forecast is how long that many more requests should take.
func (s *Set) Forecast(now limit.Instant, calls int) limit.Seconds {
	return s.outlook(now, float64(calls)).Takes
}

// BusyUntil is the time before which forgetting the set would forget a hold.
func (s *Set) BusyUntil(now limit.Instant) limit.Instant { return s.outlook(now, 0).BusyUntil }
