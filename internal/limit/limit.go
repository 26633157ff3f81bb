// Package limit models what a server will admit. It is arithmetic only: no
// clock, lock, goroutine or I/O. Each model has a file, which begins with its
// rule. A Set is the models that guard one scope. Their exported fields are the
// state that a fleet shares.
package limit

// Config is what is known of a limit before the first response.
type Config struct {
	Ramp RampRule
	// StartRate is the rate that the ramp starts from, if above its floor.
	StartRate float64
	// Rate and Burst are a known token bucket.
	Rate  float64
	Burst int
	// MaxRate is a ceiling on everything else.
	MaxRate float64
	// Published is a limit from the provider's manual.
	Published PublishedRule
	// MaxOpen caps the requests that await a response.
	MaxOpen int
	// Assume stands in for a reading until the server gives one.
	Assume Reading
	// WaitLimit is the longest wait that one response can impose.
	WaitLimit Seconds
	// Slack is how late the caller may ask and still catch up.
	Slack Seconds
	// Lag is how long a change of rate takes to show in the traffic, where permits are leased.
	Lag Seconds
}

// Demand is what one request asks of a set.
type Demand struct {
	// Call is the same for all the attempts of one call, or zero if it is not known.
	Call uint64
	// Backlog is the number of calls that wait for the set, this one included.
	Backlog int
	// Urgent is how many of those are urgent.
	Urgent   int
	Priority Priority
	Cost     Cost
}

// Priority orders the calls that wait. The lowest value goes first.
type Priority int

// The priorities.
const (
	Urgent Priority = iota
	Normal
	Background
)

// Ticket records the admission of an attempt, so that a late response can be
// placed among the others.
type Ticket struct {
	At Instant
	// Settled and Unread are the Traffic counts at that time.
	Settled, Unread float64
	// Number counts the requests that left before it, and Open those of them that awaited a response.
	Number, Open float64
	Demand       Demand
	// Joined marks an attempt that had left before it was known to belong to the set.
	Joined bool
}

// Result is what became of an attempt, as far as a limit is concerned.
type Result int

// The results.
const (
	Charged Result = iota // answered, and counted by the server
	Free                  // answered, and not counted against a quota
	Refused               // turned away by the limiter
	Lost                  // no answer, so perhaps counted
	Unsent                // never left
)

// Outcome is the feedback from one attempt.
type Outcome struct {
	Result   Result
	Readings []Reading
	// RetryAfter is the wait that a refusal asked for, or zero.
	RetryAfter Seconds
	// Ramped says that the refusal came from a limit on growth.
	Ramped bool
	// BindsScope says that, by the provider's word, RetryAfter binds every call.
	BindsScope bool
	// TooManyOpen says that, by the provider's word, it was for the number of open requests.
	TooManyOpen bool
	// Overloaded marks a failure that may be a limiter's doing.
	Overloaded bool
	// PassedOver counts the times that the call has been refused again while others were answered.
	PassedOver int
	// Excused says that the request was turned away for a reason that is not this set's concern.
	Excused bool
	// Succeeded says that the answer was a success. Failed says that it was a
	// server's error or never came, so the limiter may not have seen the request.
	Succeeded, Failed bool
	// Divided says that the response stated quotas, which another set follows.
	Divided bool
	// RoundTrip is how long the attempt took.
	RoundTrip Seconds
}

// Traffic counts a set's requests. Refused, free and unsent ones drop out.
type Traffic struct {
	InFlight float64
	Settled  float64 // known to have been counted by the server
	Doubtful float64 // lost, and perhaps counted
	Unread   float64 // settled or lost with no reading
	// FastestTrip is close to the shortest recent round trip.
	FastestTrip Seconds
}

func clamp[Number ~float64](value, low, high Number) Number { return max(low, min(value, high)) }
