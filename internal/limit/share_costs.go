package limit

// A lease is taken before most of its calls are known, so it is charged as
// typical calls, and each is priced again once it has been sent.

// Worth is how many typical calls a cost stands for in the quota where it
// weighs most, or zero if no quota counts costs.
func (s *Set) Worth(cost Cost) (calls float64) {
	for _, q := range s.Costs {
		amount, _ := q.charge(cost)
		typical, _ := q.charge(Cost{})
		calls = max(calls, amount/typical)
	}
	return calls
}

// Deposit is what a lease was charged. The typical call changes from one visit
// to the next, so the charge cannot be worked out again when the lease ends.
type Deposit struct {
	permits float64
	byQuota map[string]charge
}

type charge struct{ amount, weight float64 }

func (c *charge) add(count float64, q *CostQuota, cost Cost) {
	amount, weight := q.charge(cost)
	c.amount, c.weight = c.amount+count*amount, c.weight+count*weight
}

// DepositFor describes the lease that has just been taken: one permit at the
// first cost, and the others as typical calls.
func (s *Set) DepositFor(permits int, first Cost) Deposit {
	if permits == 0 || len(s.Costs) == 0 {
		return Deposit{}
	}
	d := Deposit{permits: float64(permits), byQuota: make(map[string]charge, len(s.Costs))}
	for _, q := range s.Costs {
		var paid charge
		paid.add(1, q, first)
		paid.add(d.permits-1, q, Cost{})
		d.byQuota[q.Name] = paid
	}
	return d
}

// EndLease withdraws a lease's unused permits, and replaces its deposit with the
// charge for the calls that were sent. spent lists those whose cost is known.
func (s *Set) EndLease(now Instant, deposit Deposit, unused int, demand Demand, spent []Cost) {
	costs := s.Costs
	s.Costs = nil
	s.Withdraw(now, unused, demand)
	s.Costs = costs
	for _, q := range costs {
		// A quota that is newer than the lease counted its permits as typical calls in flight.
		var due charge
		if paid, found := deposit.byQuota[q.Name]; found {
			due = charge{-paid.amount, -paid.weight}
			due.add(deposit.permits, q, Cost{})
		}
		due.add(-float64(unused+len(spent)), q, Cost{})
		for _, cost := range spent {
			due.add(1, q, cost)
		}
		q.Balance.add(now, -due.amount)
		if due.weight > 0 {
			q.Sent.add(now, due.weight)
		} else {
			q.Sent.takeBack(-due.weight)
		}
		for _, cost := range spent {
			_, weight := q.charge(cost)
			q.Pricing.note(weight)
		}
	}
}

// unseenShare of a new balance may have been spent by members that do not yet know the scope.
const unseenShare = 0.5

// AllowForUnseen holds back a part of each refilling quota that has just been
// read for the first time. The next readings give back what nobody has spent.
func (s *Set) AllowForUnseen(now Instant) {
	for _, q := range s.Costs {
		if q.BornAt == now && q.Renewal == Gradually {
			q.Balance.add(now, -unseenShare*max(0, q.Balance.level(now)))
		}
	}
}

// SetAside keeps the cost of another member's call out of reach, until restore is called.
func (s *Set) SetAside(now Instant, cost Cost) (restore func()) {
	amounts := make([]float64, len(s.Costs))
	for i, q := range s.Costs {
		q.renew(now)
		amounts[i], _ = q.charge(cost)
		q.Balance.add(now, -amounts[i])
	}
	return func() {
		for i, q := range s.Costs {
			q.Balance.add(now, amounts[i])
		}
	}
}
