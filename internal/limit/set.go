package limit

import (
	"math"
	"slices"
)

const (
	maxQuotas = 8
	// longestReset is the furthest reset that is believed: a day, and a change of clocks.
	longestReset = 25 * 3600.0
	// testBurst is let go at the first reading. A bucket that refills faster
	// than the ramp would otherwise always read the same, like a nonsense header.
	testBurst = 5
	// shortestPause is Retry-After's resolution. A wait of no more than that
	// may stand for a millisecond, so it holds only the refused call.
	shortestPause = 1.0
)

// Set is all the models that guard one scope. They are charged together.
type Set struct {
	config *Config

	Ramp    *ramp      `json:",omitempty"`
	Known   *knownRate `json:",omitempty"`
	Ceiling *pacer     `json:",omitempty"`
	Learner *learner   `json:",omitempty"`
	Quotas  []*quota   `json:",omitempty"`

	Traffic     Traffic
	PausedUntil float64
	// Tested says that the test burst has been let go.
	Tested bool
	// Recent is about the number of requests in the second before RecentAt.
	Recent, RecentAt float64
}

// NewSet returns the models that config calls for. It keeps config.
func NewSet(now float64, config *Config) *Set {
	s := &Set{RecentAt: now}
	if config.Ramp.Floor > 0 {
		s.Ramp = newRamp(now, config)
	}
	if config.Assume.Limit > 0 {
		s.Quotas = []*quota{newQuota(now, config.Assume, 0)}
	}
	s.Configure(now, config)
	return s
}

// Configure gives a decoded set its config, which wins over the stored figures.
func (s *Set) Configure(now float64, config *Config) {
	s.config = config
	switch burst := float64(config.Burst); {
	case config.Rate == 0:
		s.Known = nil
	case s.Known == nil:
		s.Known = &knownRate{pacer: newPacer(now, config.Rate, burst, config.Slack)}
	default:
		s.Known.Burst = burst
		s.Known.setRate(now, config.Rate)
	}
	switch {
	case config.MaxRate == 0:
		s.Ceiling = nil
	case s.Ceiling == nil:
		ceiling := newPacer(now, config.MaxRate, 1, config.Slack)
		s.Ceiling = &ceiling
	default:
		s.Ceiling.setRate(now, config.MaxRate)
	}
	switch {
	case config.Ramp.Floor == 0:
		s.Ramp = nil
	case s.Ramp == nil && !config.Ramp.Provisional:
		s.Ramp = newRamp(now, config)
	}
	for p := range s.pacers {
		p.Slack = config.Slack
	}
}

func (s *Set) pacers(yield func(*pacer) bool) {
	_ = (s.Ramp == nil || yield(&s.Ramp.pacer)) && (s.Known == nil || yield(&s.Known.pacer)) &&
		(s.Ceiling == nil || yield(s.Ceiling)) && (s.Learner == nil || yield(&s.Learner.pacer))
}

func (s *Set) advance(now float64) {
	if s.Ramp != nil {
		s.Ramp.advance(now, &s.config.Ramp)
	}
}

func (s *Set) supply(now float64) supply {
	s.advance(now)
	total := closedUntil(now, s.PausedUntil)
	if s.Ramp != nil {
		total = total.and(s.Ramp.supply(now))
	}
	if s.Known != nil {
		total = total.and(s.Known.supply(now))
	}
	if s.Ceiling != nil {
		total = total.and(s.Ceiling.supply(now))
	}
	if s.Learner != nil {
		total = total.and(s.Learner.supply(now))
	}
	for _, q := range s.Quotas {
		total = total.and(q.supply(now))
	}
	return total
}

// Take admits as many as it can of the wanted requests, under one ticket. If
// that is not all of them, wait is the time until it can admit another.
func (s *Set) Take(now float64, wanted int) (granted int, ticket Ticket, wait float64) {
	available := s.supply(now)
	granted = int(min(float64(wanted), available.room))
	if granted > 0 {
		s.spend(now, float64(granted))
	}
	if granted < wanted {
		if granted > 0 {
			available = s.supply(now)
		}
		for p := range s.pacers {
			p.wanted(now)
		}
		wait = available.wait
	}
	return granted, Ticket{At: now, Settled: s.Traffic.Settled, Unread: s.Traffic.Unread}, wait
}

func (s *Set) spend(now, count float64) {
	if s.Ramp != nil {
		s.Ramp.spend(now, count, &s.config.Ramp)
	}
	if s.Known != nil {
		s.Known.spend(now, count)
	}
	if s.Ceiling != nil {
		s.Ceiling.Tokens.spend(now, count)
	}
	if s.Learner != nil {
		s.Learner.spend(now, count, s.PausedUntil)
	}
	for _, q := range s.Quotas {
		q.spend(now, count)
	}
	s.Traffic.InFlight += count
	s.Recent, s.RecentAt = s.recent(now)+count, now
}

func (s *Set) recent(now float64) float64 { return s.Recent * math.Exp(min(0, s.RecentAt-now)) }

// Return takes back requests that were admitted and never sent.
func (s *Set) Return(now float64, count int) {
	unsent := float64(count)
	s.advance(now)
	s.Traffic.InFlight = max(0, s.Traffic.InFlight-unsent)
	for p := range s.pacers {
		if s.Ramp != nil && p == &s.Ramp.pacer {
			s.Ramp.refund(now, unsent)
		} else {
			p.Tokens.add(now, unsent)
		}
	}
	for _, q := range s.Quotas {
		q.Balance.add(now, unsent)
	}
}

// Status describes a set at one moment.
type Status struct {
	// Rate is the sustained rate allowed, or +Inf.
	Rate float64
	// Balance is what is left of the tightest quota, or -1 if none is known.
	Balance float64
}

// Status changes nothing that time alone would not.
func (s *Set) Status(now float64) Status {
	s.advance(now)
	status := Status{Rate: math.Inf(1), Balance: -1}
	for p := range s.pacers {
		status.Rate = min(status.Rate, p.rate())
	}
	for i, q := range s.Quotas {
		status.Rate = min(status.Rate, q.rate())
		if level := max(0, q.Balance.level(now)); i == 0 || level < status.Balance {
			status.Balance = level
		}
	}
	return status
}

// Forecast is how long that many more requests should take.
func (s *Set) Forecast(now float64, calls int) float64 {
	s.advance(now)
	count, longest := float64(calls), 0.0
	for p := range s.pacers {
		if s.Ramp != nil && p == &s.Ramp.pacer {
			longest = max(longest, s.Ramp.forecast(&s.config.Ramp, count, s.topRate()))
		} else {
			longest = max(longest, (count-p.Tokens.level(now))/p.rate())
		}
	}
	for _, q := range s.Quotas {
		longest = max(longest, (count-q.Balance.level(now))/q.rate())
	}
	return longest + max(0, s.PausedUntil-now)
}

func (s *Set) topRate() float64 {
	if s.Ceiling != nil {
		return s.Ceiling.rate()
	}
	return math.Inf(1)
}

// BusyUntil is the time before which forgetting the set would forget a hold.
func (s *Set) BusyUntil(now float64) float64 {
	until := s.PausedUntil
	for p := range s.pacers {
		until = max(until, now+(p.Burst-p.Tokens.level(now))/p.rate())
	}
	for _, q := range s.Quotas {
		if q.Bucket == nil && q.Balance.level(now) < 1 {
			until = max(until, q.Window.ResetAt)
		}
	}
	return until
}

func (s *Set) quota(name string) *quota {
	if i := slices.IndexFunc(s.Quotas, func(q *quota) bool { return q.Name == name }); i >= 0 {
		return s.Quotas[i]
	}
	return nil
}
