package limit

import (
	"cmp"
	"math"
)

const (
	// tripWeight is the part that each answer has in the mean round trip.
	tripWeight = 0.05
	// tripDrift lets FastestTrip rise a little with each answer, so that it follows a slower network.
	tripDrift = 1.001
	// LongestJitter bounds how much two requests' times of travel are taken to differ.
	LongestJitter Seconds = 0.25
)

// Traffic counts a scope's requests. Models read it, and only the set changes it.
type Traffic struct {
	Sent     float64 // all that have left, which numbers the tickets
	InFlight float64
	Settled  float64 // known to have been counted by the server
	Doubtful float64 // lost, and perhaps counted
	// MeanCost is about the mean of the requests in flight, where their costs are known.
	MeanCost Cost `json:",omitzero"`
	// Trip is the mean round trip of answers, and FastestTrip is close to the
	// shortest recent one. Both are zero before the first answer.
	Trip, FastestTrip Seconds
}

// Open takes on requests that have left.
func (t *Traffic) Open(count float64, cost Cost) {
	if t.InFlight += count; cost != (Cost{}) {
		t.MeanCost.Bytes += (cost.Bytes - t.MeanCost.Bytes) * count / t.InFlight
		t.MeanCost.MaxTokens += (cost.MaxTokens - t.MeanCost.MaxTokens) * count / t.InFlight
	}
}

// Abandon gives up on requests whose outcomes will never be reported.
func (t *Traffic) Abandon(count int) {
	lost := min(float64(count), t.InFlight)
	t.InFlight, t.Doubtful = t.InFlight-lost, t.Doubtful+lost
}

// Count takes the outcome of a request that was in flight.
func (t *Traffic) Count(outcome Outcome) {
	t.InFlight = max(0, t.InFlight-1)
	if outcome.Result == Charged {
		t.Settled++
	}
	if outcome.Result == Lost {
		t.Doubtful++
	}
	if outcome.Result != Refused && !outcome.Failed && !outcome.Excused {
		trip := max(outcome.RoundTrip, math.SmallestNonzeroFloat32)
		t.Trip = (1-tripWeight)*cmp.Or(t.Trip, trip) + tripWeight*trip
		t.FastestTrip = min(trip, cmp.Or(t.FastestTrip, trip)*tripDrift)
	}
}
