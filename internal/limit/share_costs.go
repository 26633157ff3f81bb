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

// Reprice replaces what one request was charged with what it should have been.
func (s *Set) Reprice(now Instant, charged, due Cost) {
	if charged == due {
		return
	}
	for _, q := range s.Costs {
		was, wasWeight := q.charge(charged)
		is, weight := q.charge(due)
		q.Balance.add(now, was-is)
		q.Sent.takeBack(wasWeight)
		q.Sent.add(now, weight)
		q.Pricing.note(weight)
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
