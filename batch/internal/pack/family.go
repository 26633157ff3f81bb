package pack

import "time"

// fruitlessToGiveUp is how many parts of a pack must be turned down, with none
// accepted, before the rest go one by one. Halving finds a few bad items cheaply,
// but costs two requests an item when all are bad. With one bad item in twenty,
// a part is nearly always accepted before this many have failed.
const fruitlessToGiveUp = 24

// Family is the record of one pack and the parts in which its elements went again.
type Family struct {
	// Accepted says that some element has been applied.
	Accepted bool
	// RefusedSince is when elements began to be refused with none applied, or zero.
	RefusedSince time.Time

	turnedDown int
}

// Setback is why the elements that an answer does not name must go again.
type Setback int

// The setbacks.
const (
	NoSetback   Setback = iota
	OthersNamed         // the server named the bad elements
	NobodyNamed         // it named none
	TooLarge            // it objected to the size
)

// PartSize returns how many of that many elements go again in each pack.
func (f *Family) PartSize(elements int, why Setback) int {
	if why == NoSetback {
		return elements
	}
	switch f.turnedDown++; {
	// A server that names one bad element at a time would otherwise be sent the
	// whole pack once for each, so only the first remainder stays together.
	case why == OthersNamed && f.turnedDown == 1:
		return elements
	case why == NobodyNamed && !f.Accepted && f.turnedDown >= fruitlessToGiveUp:
		return 1
	}
	return (elements + 1) / 2
}
