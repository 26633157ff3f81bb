// Package limit models what a server will admit. It is arithmetic only: no
// clock, lock, goroutine or I/O. Times are seconds on any steady clock, and
// exported fields are the state that a fleet shares as JSON.
package limit

import "math"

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
	// Assume stands in for a reading until the server gives one.
	Assume Reading
	// WaitLimit is the longest wait that one response can impose.
	WaitLimit float64
	// Slack is how late the caller may ask and still catch up.
	Slack float64
}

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
	Reset, Precision float64
	// Window is the time in which Limit is granted, or zero.
	Window float64
}

// Exhausted says whether the reading leaves nothing to spend.
func (r Reading) Exhausted() bool { return !r.PolicyOnly && r.Remaining < 1 }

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
	RetryAfter float64
	// Ramped says that the refusal came from a limit on growth.
	Ramped bool
	// Succeeded says that the answer was a success. Failed says that it was a
	// server's error or never came, so the limiter may not have seen the request.
	Succeeded, Failed bool
	// RoundTrip is how long the attempt took.
	RoundTrip float64
	// Unseen counts requests in flight that this set did not admit but that
	// may spend the same quota.
	Unseen float64
}

// Ticket records when an attempt was admitted, so that a late response can be
// placed among the others.
type Ticket struct {
	At float64
	// Settled and Unread are the Traffic counts at that time.
	Settled, Unread float64
}

// Traffic counts a set's requests. Refused, free and unsent ones drop out.
type Traffic struct {
	InFlight float64
	Settled  float64 // known to have been counted by the server
	Doubtful float64 // lost, and perhaps counted
	Unread   float64 // settled or lost with no reading
	// FastestTrip is close to the shortest recent round trip.
	FastestTrip float64
}

// supply is how many requests a model admits now and, if not one, how long
// until it does.
type supply struct{ room, wait float64 }

var unlimited = supply{room: math.Inf(1)}

func (s supply) and(other supply) supply {
	return supply{min(s.room, other.room), max(s.wait, other.wait)}
}

func (s supply) or(other supply) supply {
	return supply{max(s.room, other.room), min(s.wait, other.wait)}
}

func closedUntil(now, until float64) supply {
	if now >= until {
		return unlimited
	}
	return supply{wait: until - now}
}

func clamp(value, low, high float64) float64 { return max(low, min(value, high)) }
