package cost

import (
	"github.com/evenpace-go/evenpace/internal/limit"
)

// A lease is taken before most of its calls are known, so it is charged as
// typical calls, and each is priced again once it has been sent.

// Worth is how many typical calls a cost stands for in the quota where it
// weighs most, or zero if no quota counts costs.
func (all Quotas) Worth(cost limit.Cost) (calls float64) {
	for _, q := range all {
		amount, _ := q.charge(cost)
		typical, _ := q.charge(limit.Cost{})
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

func (c *charge) add(count float64, q *Quota, cost limit.Cost) {
	amount, weight := q.charge(cost)
	c.amount, c.weight = c.amount+count*amount, c.weight+count*weight
}

// DepositFor describes the lease that has just been taken: one permit at the
// first cost, and the others as typical calls.
func (all Quotas) DepositFor(permits int, first limit.Cost) Deposit {
	if permits == 0 || len(all) == 0 {
		return Deposit{}
	}
	d := Deposit{permits: float64(permits), byQuota: make(map[string]charge, len(all))}
	for _, q := range all {
		var paid charge
		paid.add(1, q, first)
		paid.add(d.permits-1, q, limit.Cost{})
		d.byQuota[q.Name] = paid
	}
	return d
}

// EndLease replaces a lease's deposit with the charge for the calls that were
// sent. spent lists those whose cost is known.
func (all Quotas) EndLease(now limit.Instant, deposit Deposit, unused int, spent []limit.Cost) {
	for _, q := range all {
		// A quota that is newer than the lease counted its permits as typical calls in flight.
		var due charge
		if paid, found := deposit.byQuota[q.Name]; found {
			due = charge{-paid.amount, -paid.weight}
			due.add(deposit.permits, q, limit.Cost{})
		}
		due.add(-float64(unused+len(spent)), q, limit.Cost{})
		for _, cost := range spent {
			due.add(1, q, cost)
		}
		q.Balance.Add(now, -due.amount)
		if due.weight > 0 {
			q.Sent.Add(now, due.weight)
		} else {
			q.Sent.TakeBack(-due.weight)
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
func (all Quotas) AllowForUnseen(now limit.Instant) {
	for _, q := range all {
		if q.BornAt == now && q.Refills {
			q.Balance.Add(now, -unseenShare*max(0, q.Balance.Level(now)))
		}
	}
}

// SetAside keeps the cost of another member's call out of reach, until restore is called.
func (all Quotas) SetAside(now limit.Instant, cost limit.Cost) (restore func()) {
	amounts := make([]float64, len(all))
	for i, q := range all {
		q.renew(now)
		amounts[i], _ = q.charge(cost)
		q.Balance.Add(now, -amounts[i])
	}
	return func() {
		for i, q := range all {
			q.Balance.Add(now, amounts[i])
		}
	}
}
