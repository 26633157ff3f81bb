package limit

// Unit is what a quota counts. The values are stored and shown, so they never change.
type Unit string

// The units.
const (
	Requests     Unit = ""
	AllTokens    Unit = "tokens" // an LLM's input and output together
	InputTokens  Unit = "input-tokens"
	OutputTokens Unit = "output-tokens"
	Points       Unit = "points" // the cost of a GraphQL query
	Bytes        Unit = "bytes"
	OpenRequests Unit = "concurrent-requests"
)

// IsCost says that calls take differing amounts of the unit.
func (u Unit) IsCost() bool { return u != Requests && u != OpenRequests }

// Reading is what one response said of one quota, in any dialect.
type Reading struct {
	// Name tells apart the quotas that guard the same requests.
	Name string
	// Partition names the quota's share of a host, where the host has several.
	Partition string
	// PartitionKey is the same in the IETF's fields, where it may hold a secret.
	PartitionKey string
	// PerEndpoint says that each endpoint has a quota of its own, which has no name.
	PerEndpoint bool

	Unit Unit
	// Limit is zero if it was not stated.
	Limit     float64
	Remaining float64
	// Rounding is the step to whose nearest multiple Remaining was rounded, or zero if it is exact.
	Rounding float64
	// PolicyOnly marks a quota that was announced with no balance.
	PolicyOnly bool

	// Reset is the time until the quota renews, which may be up to Precision
	// less. A Precision of zero means that no reset was stated. For a window
	// that is stated with no reset, both are the window's length.
	Reset, Precision Seconds
	// ResetAt is a reset that was stated as a moment, and Date the response's
	// own, which is rounded down to a second. Both are Unix seconds on the
	// server's clock, and zero if absent.
	ResetAt, Date float64
	// Window is the time in which Limit is granted, or zero.
	Window Seconds
	// Refills says that the quota is known to be a bucket that refills
	// continuously, so that Reset is the time until it is full. Rate is what it
	// gains in a second, if the provider states or publishes that.
	Refills bool
	Rate    float64

	// Reserved is the balance that this call needed to be admitted, and Cost
	// what it was charged in the end. Each is zero unless the server stated it.
	Reserved, Cost float64
}

// Exhausted says whether the reading leaves nothing to spend.
func (r Reading) Exhausted() bool { return !r.PolicyOnly && r.Remaining < 1 }
