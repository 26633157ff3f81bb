package fleet

import (
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/cost"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

// A lease is taken before most of its calls are known, so a quota in tokens or
// points charges it as typical calls. Each is priced again once it has been sent.

// unseenShare of a new balance may have been spent by members that do not yet know the scope.
const unseenShare = 0.5

// worth is how many typical calls a cost stands for in the quota where it
// weighs most, or zero if no quota counts costs.
func worth(limits *set.Set, call limit.Cost) (calls float64) {
	for _, q := range limits.Costs {
		amount, _ := q.Charge(call)
		typical, _ := q.Charge(limit.Cost{})
		calls = max(calls, amount/typical)
	}
	return calls
}

// deposit is what a lease was charged. The typical call changes from one visit
// to the next, so the charge cannot be worked out again when the lease ends.
type deposit struct {
	permits float64
	byQuota map[string]charge
}

type charge struct{ amount, weight float64 }

func (c *charge) add(count float64, q *cost.Quota, call limit.Cost) {
	amount, weight := q.Charge(call)
	c.amount, c.weight = c.amount+count*amount, c.weight+count*weight
}

// depositFor describes the lease that has just been taken: one permit at the
// first cost, and the others as typical calls.
func depositFor(limits *set.Set, permits int, first limit.Cost) deposit {
	if permits == 0 || len(limits.Costs) == 0 {
		return deposit{}
	}
	d := deposit{permits: float64(permits), byQuota: make(map[string]charge, len(limits.Costs))}
	for _, q := range limits.Costs {
		var paid charge
		paid.add(1, q, first)
		paid.add(d.permits-1, q, limit.Cost{})
		d.byQuota[q.Name] = paid
	}
	return d
}

// endLease withdraws the last lease's unused permits, and replaces its deposit
// with the charge for the calls that were sent.
func (v *visit) endLease(now limit.Instant, limits *set.Set) {
	costs := limits.Costs
	limits.Costs = nil
	limits.Withdraw(now, v.unused, v.unusedFor)
	limits.Costs = costs
	for _, q := range costs {
		// A quota that is newer than the lease counted its permits as typical calls in flight.
		var due charge
		if paid, found := v.deposit.byQuota[q.Name]; found {
			due = charge{-paid.amount, -paid.weight}
			due.add(v.deposit.permits, q, limit.Cost{})
		}
		due.add(-float64(v.unused+len(v.need.spent)), q, limit.Cost{})
		for _, call := range v.need.spent {
			due.add(1, q, call)
		}
		if q.Balance.Add(now, -due.amount); due.weight > 0 {
			q.Sent.Add(now, due.weight)
		} else {
			q.Sent.TakeBack(-due.weight)
		}
		for _, call := range v.need.spent {
			_, weight := q.Charge(call)
			q.Pricing.Note(weight)
		}
	}
}

// allowForUnseen holds back a part of each refilling quota that has just been
// read for the first time. The next readings give back what nobody has spent.
func allowForUnseen(now limit.Instant, limits *set.Set) {
	for _, q := range limits.Costs {
		if q.BornAt == now && q.Refills {
			q.Balance.Add(now, -unseenShare*max(0, q.Balance.Level(now)))
		}
	}
}

// reserveFor keeps the cost of another member's call out of reach, until restore is called.
func reserveFor(now limit.Instant, limits *set.Set, call limit.Cost) (restore func()) {
	amounts := make([]float64, len(limits.Costs))
	for i, q := range limits.Costs {
		amounts[i], _ = q.Charge(call)
		q.Balance.Add(now, -amounts[i])
	}
	return func() {
		for i, q := range limits.Costs {
			q.Balance.Add(now, amounts[i])
		}
	}
}
