package batch

import "slices"

// fruitlessToGiveUp is how many parts of a pack must be turned down, with none
// accepted, before the rest go one by one. Halving finds a few bad items cheaply,
// but costs two requests an item when all are bad. With one bad item in twenty,
// a part is nearly always accepted before this many have failed.
const fruitlessToGiveUp = 24

// family is the record of one pack and the parts that it was split into.
type family struct {
	turnedDown int
	accepted   bool
}

// setback is why some of a pack's members must go again.
type setback int

const (
	noSetback    setback = iota
	othersNamed          // the server named the bad members
	nobodyNamed          // it named none
	packTooLarge         // it objected to the size
)

// regroup returns the loads in which the spared members of a pack go again.
func (f *family) regroup(spared []*entry, why setback) (parts []*load) {
	f.turnedDown++
	size := (len(spared) + 1) / 2
	switch {
	// A server that names one bad member at a time would otherwise be sent the
	// whole pack once for each, so only the first remainder stays together.
	case why == othersNamed && f.turnedDown == 1:
		size = len(spared)
	case why == nobodyNamed && !f.accepted && f.turnedDown >= fruitlessToGiveUp:
		size = 1
	}
	for members := range slices.Chunk(spared, size) {
		parts = append(parts, &load{members: members, packed: true, family: f})
	}
	return parts
}
