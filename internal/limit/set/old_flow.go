package set

import (
	"math"

	. "github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// tripWeight is the part that each answer has in the mean round trip.
	tripWeight = 0.05
	// recentLag is how long Recent takes to catch up with a steady rate.
	recentLag Seconds = 2
)

// Flow is what a set notes of its traffic from the start, so that the first
// refusal finds something to be measured against.
type Flow struct {
	// Sent numbers the requests. Missed is how many of them were refused or never left.
	Sent, Missed float64
	// Spell is the start of the traffic since the last rest.
	Spell Tally
	// Recent is about the number of requests in the second before LastSend.
	Recent   float64
	LastSend Instant
	// Trip is the mean round trip of accepted requests, or zero before the first.
	Trip Seconds
}

// Tally is the count of requests up to a moment.
type Tally struct {
	At Instant
	// Passed is those of Sent that were not refused.
	Sent, Passed float64
}

// rateSince is the rate at which requests were accepted between two tallies.
func (t Tally) rateSince(earlier Tally) float64 {
	return RateOf(max(0, t.Passed-earlier.Passed), t.timeSince(earlier))
}

func (t Tally) timeSince(earlier Tally) Seconds { return max(t.At.Sub(earlier.At), 0.001) }

// before is the tally of the requests that left before a ticket's.
func (f *Flow) before(ticket Ticket) Tally {
	return Tally{At: ticket.At, Sent: ticket.Number, Passed: ticket.Number - f.Missed}
}

func (f *Flow) send(now Instant, count float64) {
	if f.Sent == 0 || now > f.LastSend.Add(restTime) {
		f.Spell = Tally{At: now, Sent: f.Sent, Passed: f.Sent - f.Missed}
	}
	f.Sent, f.Recent, f.LastSend = f.Sent+count, f.recent(now)+count, now
}

func (f *Flow) recent(now Instant) float64 {
	return f.Recent * math.Exp(float64(min(0, f.LastSend.Sub(now))))
}

// rate is about the rate at which requests are leaving.
func (f *Flow) Rate() float64 {
	if age := f.LastSend.Sub(f.Spell.At); age < recentLag {
		return RateOf(f.Sent-f.Spell.Sent, max(age, 0.001))
	}
	return f.Recent
}

func (f *Flow) accept(trip Seconds) {
	if f.Trip == 0 {
		f.Trip = trip
	}
	f.Trip = max(f.Trip+tripWeight*(trip-f.Trip), math.SmallestNonzeroFloat32)
}
