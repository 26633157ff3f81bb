package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

// Seat is one active member.
type Seat struct {
	// Until is when the member is given up for dead, unless it visits again.
	Until limit.Instant
	// Holding counts its permits and its requests in flight.
	Holding int
}

// storedSeat has short names, since a fleet may have hundreds.
type storedSeat struct {
	Until   limit.Instant `json:"u"`
	Holding int           `json:"h,omitzero"`
}

func storeSeat(s Seat) storedSeat { return storedSeat(s) }

func (*loader) seat(s storedSeat) Seat { return Seat(s) }

// Claims say, for each model that an option calls for, until when its stored
// figures belong to an active member.
type Claims struct{ Known, Ceiling, Ramp limit.Instant }

type storedClaims struct {
	Known, Ceiling, Ramp limit.Instant `json:",omitzero"`
}

// Calls are the fleet's calls of one priority.
type Calls struct {
	// Rate is their recent number a second, as of At, when one was last seen.
	Rate float64
	At   limit.Instant
}

type storedCalls struct {
	Rate float64
	At   limit.Instant
}

// Turn is the waiting call whose cost the other members leave untouched.
type Turn struct {
	Member string
	Cost   limit.Cost
}

type storedTurn struct {
	Member string
	Cost   storedCallCost
}

type storedCallCost struct{ Given, Bytes, MaxTokens float64 }
