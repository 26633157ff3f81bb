package limit

import "math"

// Status describes a set at one moment.
type Status struct {
	// Rate is the sustained rate allowed, or +Inf.
	Rate float64
	// Balance is what is left of the tightest quota on requests, or -1 if none is known.
	Balance float64
	// Quotas has those on requests, and then the others.
	Quotas []QuotaStatus
}

// QuotaStatus is our count of one stated quota.
type QuotaStatus struct {
	Name             string
	Unit             Unit
	Limit, Remaining float64
}

// Unlimited is the status of a scope that nothing bounds.
var Unlimited = Status{Rate: math.Inf(1), Balance: -1}

// outlook is that of all the models together.
func (s *Set) outlook(now Instant, calls float64) outlook {
	total := outlook{rate: math.Inf(1), busyUntil: s.PausedUntil}
	for m := range s.models {
		one := m.outlook(now, calls)
		total = outlook{min(total.rate, one.rate), max(total.takes, one.takes), max(total.busyUntil, one.busyUntil)}
	}
	total.takes += max(0, s.PausedUntil.Sub(now))
	return total
}

// Status changes nothing that time alone would not.
func (s *Set) Status(now Instant) Status {
	status := Status{Rate: s.outlook(now, 0).rate, Balance: -1}
	for i, q := range s.Quotas {
		if level := q.left(now); i == 0 || level < status.Balance {
			status.Balance = level
		}
		status.Quotas = append(status.Quotas, QuotaStatus{q.Name, Requests, q.Limit, q.left(now)})
	}
	for _, q := range s.Costs {
		status.Quotas = append(status.Quotas, QuotaStatus{q.Name, q.Unit, q.Limit, max(0, q.Balance.level(now))})
	}
	return status
}

// Forecast is how long that many more requests should take.
func (s *Set) Forecast(now Instant, calls int) Seconds { return s.outlook(now, float64(calls)).takes }

// BusyUntil is the time before which forgetting the set would forget a hold.
func (s *Set) BusyUntil(now Instant) Instant { return s.outlook(now, 0).busyUntil }
