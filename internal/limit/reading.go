package limit

// Reading is what one response said of one quota, in any dialect.
type Reading struct {
	// Name tells apart the quotas that guard the same requests.
	Name string
	// Partition names the quota's share of a host, where the host has several.
	Partition string
	// PerCredential says that each credential has a quota of its own.
	PerCredential bool
	// Limit is zero if it was not stated.
	Limit     float64
	Remaining float64
	// PolicyOnly marks a quota that was announced with no balance.
	PolicyOnly bool
	// Reset is the time until the quota renews, which may be up to Precision
	// less. A Precision of zero means that no reset was stated.
	Reset, Precision Seconds
	// Window is the time in which Limit is granted, or zero.
	Window Seconds
}

// Exhausted says whether the reading leaves nothing to spend.
func (r Reading) Exhausted() bool { return !r.PolicyOnly && r.Remaining < 1 }
