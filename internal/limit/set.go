package limit

// Set is all the models that guard one scope. They are charged together.
type Set struct {
	config *Config
	// handedAt is when the set took over another's count of requests, if ever.
	handedAt Instant

	Ramp    *Ramp
	Known   *KnownRate
	Ceiling *Pacer
	Learner *Learner
	Quotas  []*Quota
	Costs   []*CostQuota

	Published *Published

	Traffic     Traffic
	PausedUntil Instant
	// Tested says that the test burst has been let go.
	Tested bool
	Flow   Flow
}

// NewSet returns the models that config calls for. It keeps config.
func NewSet(now Instant, config *Config) *Set {
	s := &Set{}
	if config.Ramp.Floor > 0 {
		s.Ramp = newRamp(now, config)
	}
	if config.Assume.Limit > 0 {
		s.Quotas = []*Quota{newQuota(now, s, config.Assume, 0)}
	}
	s.Configure(now, config)
	return s
}

// Configure gives a decoded set its config, which wins over the stored figures.
func (s *Set) Configure(now Instant, config *Config) {
	s.config = config
	for _, q := range s.Quotas {
		q.set = s
	}
	s.configurePublished(&config.Published)
	switch burst := float64(config.Burst); {
	case config.Rate == 0:
		s.Known = nil
	case s.Known == nil:
		s.Known = &KnownRate{Pacer: newPacer(now, config.Rate, burst, config.Slack)}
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
	if s.Ramp != nil {
		s.Ramp.config, s.Ramp.flow = config, &s.Flow
	}
	if s.Learner != nil {
		s.Learner.set = s
	}
	for p := range s.pacers {
		p.Slack = config.Slack
	}
}

// models is the one list of what a set holds.
func (s *Set) models(yield func(model) bool) {
	more := (s.Ramp == nil || yield(s.Ramp)) && (s.Known == nil || yield(s.Known)) &&
		(s.Ceiling == nil || yield(s.Ceiling)) && (s.Learner == nil || yield(s.Learner))
	more = more && (s.Published == nil || yield(s.Published))
	for _, q := range s.Quotas {
		more = more && yield(q)
	}
	for _, q := range s.Costs {
		more = more && yield(q)
	}
}

func (s *Set) pacers(yield func(*Pacer) bool) {
	for m := range s.models {
		if paced, ok := m.(interface{ pacing() *Pacer }); ok && !yield(paced.pacing()) {
			return
		}
	}
}

func (s *Set) supply(now Instant, demand Demand) supply {
	total := closedUntil(now, s.PausedUntil).by(ByPause).and(s.openSupply(now))
	for m := range s.models {
		total = total.and(m.supply(now, demand))
	}
	return total
}

// Hold is a set's answer to a request. The zero Hold admits it.
type Hold struct {
	// Wait is the time until the answer may be different.
	Wait  Seconds
	Cause Cause
	// Reopens, if set, says that the server is shut for longer than the wait
	// limit, and until when. The request should fail rather than wait.
	Reopens Instant
}

// Check says whether a request may go now. It spends nothing.
func (s *Set) Check(now Instant, demand Demand) Hold {
	available := s.supply(now, demand)
	if available.room >= 1 {
		return Hold{}
	}
	for p := range s.pacers {
		p.wanted(now)
	}
	hold := Hold{Wait: available.wait, Cause: available.cause}
	if s.Learner != nil && s.Learner.Closure != nil {
		hold.Reopens = s.Learner.Closure.reopens(now, s.config.WaitLimit)
	}
	return hold
}

// Spend admits a request that Check has just passed.
func (s *Set) Spend(now Instant, demand Demand) Ticket { return s.spend(now, 1, demand) }

// Take admits as many as it can of the wanted requests, under one ticket. If
// that is not all of them, wait is the time until it can admit another.
func (s *Set) Take(now Instant, wanted int, demand Demand) (granted int, ticket Ticket, wait Seconds) {
	granted, ticket = int(min(float64(wanted), s.supply(now, demand).room)), s.ticket(now, demand)
	if granted > 0 {
		ticket = s.spend(now, float64(granted), demand)
	}
	if granted < wanted {
		wait = s.Check(now, demand).Wait
	}
	return granted, ticket, wait
}

func (s *Set) ticket(now Instant, demand Demand) Ticket {
	return Ticket{At: now, Settled: s.Traffic.Settled, Unread: s.Traffic.Unread, Number: s.Flow.Sent, Open: s.Traffic.InFlight, Demand: demand}
}

func (s *Set) spend(now Instant, count float64, demand Demand) Ticket {
	ticket := s.ticket(now, demand)
	s.Flow.send(now, count)
	for m := range s.models {
		m.spend(now, count, demand)
	}
	s.Traffic.InFlight += count
	return ticket
}

// Join takes on a request that left at an earlier time, before it was known to
// belong to the set.
func (s *Set) Join(now, leftAt Instant, demand Demand) Ticket {
	for _, q := range s.Quotas {
		q.spend(now, 1, demand)
	}
	for _, q := range s.Costs {
		q.spend(now, 1, demand)
	}
	if s.Published != nil {
		s.Published.spend(now, 1, demand)
	}
	s.Traffic.InFlight++
	return Ticket{At: leftAt, Unread: s.Traffic.Unread, Demand: demand, Joined: true}
}

// HandOver gives what refusals have taught the set to another.
func (s *Set) HandOver(now Instant, to *Set) {
	to.Learner, to.Flow, to.PausedUntil, to.handedAt = s.Learner, s.Flow, s.PausedUntil, now
	s.Learner, s.PausedUntil = nil, 0
	if l := to.Learner; l != nil {
		// Its span was of other traffic.
		l.set, l.Empty = to, Tally{}
	}
}

// Return takes back requests that were admitted and never sent.
func (s *Set) Return(now Instant, count int, demand Demand) {
	s.Traffic.InFlight = max(0, s.Traffic.InFlight-float64(count))
	s.Flow.Missed += float64(count)
	for m := range s.models {
		m.refund(now, float64(count), demand)
	}
}
