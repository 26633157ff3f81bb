package quota

import (
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// Mark bounds a quota's balance plus all that we have spent of it, at the
// moment of one reading. That sum rises at the refill rate, less what others
// take. Both it and the moment are ranges, since requests overtake each other.
type Mark struct {
	Early, Late limit.Instant
	Low, High   float64
	// Doubtful is the count of lost requests then.
	Doubtful float64
	// Spilled says that the bucket may have been full since, which hides refill.
	Spilled bool
}

// markOf places a reading among the requests that we have sent.
func markOf(s *stated.Sighting) Mark {
	counted := s.Ticket.Settled + 1
	if s.Refused {
		// What left after it was refused too.
		counted = s.Traffic.Settled
	}
	return Mark{
		Early: s.Ticket.At, Late: s.Now, Doubtful: s.Traffic.Doubtful,
		Low:  s.Remaining + counted,
		High: s.Remaining + 1 + s.Traffic.Settled + s.Traffic.InFlight,
	}
}

// Marks are ordered from the oldest, and thinned so that their ages double.
type Marks []Mark

const (
	markSpacing = 0.25
	maxMarks    = 12
)

// bounds returns the range of refill rates that agrees with the latest mark
// and as many earlier ones as possible. It forgets the marks that disagree,
// which date from before a change.
func (m *Marks) bounds(latest Mark) (low, high float64) {
	high = math.Inf(1)
	for i, earlier := range slices.Backward(*m) {
		if latest.Early <= earlier.Late {
			continue
		}
		atLeast := limit.RateOf(latest.Low-earlier.High, latest.Late.Sub(earlier.Early))
		atMost := math.Inf(1)
		if !earlier.Spilled {
			atMost = limit.RateOf(max(0, latest.High-earlier.Low+latest.Doubtful-earlier.Doubtful), latest.Early.Sub(earlier.Late))
		}
		if atLeast > high || atMost < low {
			*m = slices.Delete(*m, 0, i+1)
			break
		}
		low, high = max(low, atLeast), min(high, atMost)
	}
	return low, high
}

func (m Marks) spill() {
	for i := range m {
		m[i].Spilled = true
	}
}

func (m *Marks) add(latest Mark) {
	if n := len(*m); n > 0 && latest.Late.Sub((*m)[n-1].Late) < markSpacing {
		return
	}
	for i := len(*m) - 2; i > 0; i-- {
		if latest.Late.Sub((*m)[i-1].Late) < 2*latest.Late.Sub((*m)[i+1].Late) {
			*m = slices.Delete(*m, i, i+1)
		}
	}
	if len(*m) >= maxMarks {
		*m = slices.Delete(*m, 0, 1)
	}
	*m = append(*m, latest)
}
