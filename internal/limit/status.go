package limit

import "math"

// Status describes a set at one moment.
type Status struct {
	// Rate is the sustained rate allowed, or +Inf.
	Rate float64
	// Limit is the rate that the server allows all who share the key, as far as
	// it is known, or +Inf. Others is the part of it that they are seen to spend.
	Limit, Others float64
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
var Unlimited = Status{Rate: math.Inf(1), Limit: math.Inf(1), Balance: -1}
