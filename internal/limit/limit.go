// Package limit is the vocabulary of pacing: what a request asks, what came of
// it, and the interface of a model, which is one rule on when requests may leave.
//
// The models are in the packages below, and none imports another. Package set
// composes those that guard one scope. All of it is arithmetic, with no clock,
// lock or I/O. A model's exported fields are what a fleet stores.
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

// RampRule is a limit on how fast traffic may grow. Its rates are per second,
// and its steps per Period. A Floor of zero means no ramp.
type RampRule struct {
	Floor, Growth, MinStep, Fall, Burst float64
	Period                              Seconds
	// Provisional marks a guess, which gives way to a limit that the server states.
	Provisional bool
}

// PublishedRule holds the figures from a manual. Each may be zero.
type PublishedRule struct {
	// Calls may leave in any stretch of length Per.
	Calls int
	Per   Seconds
	// LongCalls and LongPer are a second such limit, over a longer time.
	LongCalls int
	LongPer   Seconds
	// FirstAlone sends one request at a time until one is answered, where the
	// answer is sure to state a quota that may be small or spent.
	FirstAlone bool
}

// Demand is what one request asks of a set.
type Demand struct {
	// Call is the same for all the attempts of one call, or zero if it is not known.
	Call uint64
	// Backlog is the number of calls that wait for the set, this one included.
	Backlog int
	// Urgent is how many of those are urgent.
	Urgent int
	// Patience is how long in all the call may wait for its deadline's sake, or zero if it has none.
	Patience Seconds
	Priority Priority
	Cost     Cost
	// Outranked is the rate of other members' more urgent calls, for which room must be left.
	Outranked float64
}

const (
	// spareCalls may come together, however rare such calls are.
	spareCalls = 3.0
	// spareTime is about the longest that a member takes to come for its room.
	spareTime Seconds = 0.25
)

// Spare is how many requests a bucket leaves untaken for the calls that outrank
// this one. It goes on refilling while they lie in it, so they cost no speed.
func (d Demand) Spare() float64 {
	if d.Outranked == 0 {
		return 0
	}
	return spareCalls + spareTime.At(d.Outranked)
}

// Cost is what is known, before it is sent, of what a request will be charged
// in other units than requests. The zero Cost stands for a typical call.
type Cost struct {
	// Given is the caller's own figure, or zero.
	Given float64
	// Bytes is the length of the body, and MaxTokens the longest answer that it asks of an LLM.
	Bytes, MaxTokens float64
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
	// Settled is the Traffic count at that time.
	Settled float64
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

// Abandoned says that the caller gave up on the answer, which says nothing of the server.
func (o *Outcome) Abandoned() bool { return o.Result == Lost && o.Excused }
