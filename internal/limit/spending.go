package limit

import (
	"math"
	"slices"
)

// A reading tells the balance at some moment between its request's leaving and
// its answer's coming, and no header says which. Where answers take 30 s that
// matters, since much has been sent and much has refilled in between. So a
// quota remembers when it spent, and carries a reading forward from both ends.
//
// Say a reading of 100 comes after 30 s, in which we sent 200 and 150 refilled.
// If it was taken as the request came, 50 are left now; if as the answer left,
// 100. Our own count stands if it lies between the two, and otherwise moves to
// the nearer.

const (
	// longestTransit is the most that a request is taken to spend on its way to the limiter.
	longestTransit Seconds = 0.1
	// totalSpacing and maxTotals keep a Spending small enough to store four times a second.
	totalSpacing Seconds = 0.005
	maxTotals    int     = 24
)

// Total is all that had been spent by a moment.
type Total struct {
	At    Instant
	Spent float64
}

// Spending is a running total, oldest first, with straight lines between its points.
type Spending []Total

func (s *Spending) add(now Instant, amount float64) {
	if len(*s) == 0 {
		*s = append(*s, Total{At: now.Add(-totalSpacing)})
	}
	n := len(*s)
	last := (*s)[n-1]
	switch {
	case n > 1 && now.Sub(last.At) < totalSpacing:
		(*s)[n-1].Spent += amount
		return
	case now.Sub(last.At) > 2*totalSpacing:
		// Nothing was spent in between.
		*s = append(*s, Total{now.Add(-totalSpacing), last.Spent})
	}
	*s = append(*s, Total{now, last.Spent + amount})
	for len(*s) > maxTotals {
		s.thin(now)
	}
}

// thin drops the point whose loss moves the line least, for its age.
func (s *Spending) thin(now Instant) {
	drop, least := 1, math.Inf(1)
	for i := 1; i < len(*s)-1; i++ {
		point := (*s)[i]
		age := float64(now.Sub(point.At) + 1)
		before, after := (*s)[i-1], (*s)[i+1]
		area := math.Abs(point.Spent-interpolate(before, after, point.At)) * float64(after.At.Sub(before.At))
		if loss := area / (age * age); loss < least {
			drop, least = i, loss
		}
	}
	*s = slices.Delete(*s, drop, drop+1)
}

func interpolate(from, to Total, moment Instant) float64 {
	return from.Spent + (to.Spent-from.Spent)*float64(moment.Sub(from.At)/max(to.At.Sub(from.At), totalSpacing))
}

// by is the total at a moment.
func (s Spending) by(moment Instant) float64 {
	for i, point := range slices.Backward(s) {
		switch {
		case moment < point.At:
		case i == len(s)-1:
			return point.Spent
		default:
			return interpolate(point, s[i+1], moment)
		}
	}
	if len(s) == 0 {
		return 0
	}
	return s[0].Spent
}

// takeBack removes the latest spending, which never took place.
func (s Spending) takeBack(amount float64) {
	total := s.by(Instant(Forever)) - amount
	for i := len(s) - 1; i >= 0 && s[i].Spent > total; i-- {
		s[i].Spent = total
	}
}

// forget keeps only what is needed to tell the total from a moment on.
func (s *Spending) forget(before Instant) {
	for len(*s) > 2 && (*s)[1].At <= before {
		*s = slices.Delete(*s, 0, 1)
	}
}

// leaving is the moment since which no more than that amount has been spent.
func (s Spending) leaving(amount float64) Instant {
	total := s.by(Instant(Forever)) - amount
	i := slices.IndexFunc(s, func(point Total) bool { return point.Spent >= total })
	if i <= 0 {
		return 0
	}
	return s[i-1].At.Add(s[i].At.Sub(s[i-1].At) * Seconds((total-s[i-1].Spent)/(s[i].Spent-s[i-1].Spent)))
}

func (s Spending) since(moment Instant) float64 { return s.by(Instant(Forever)) - s.by(moment) }

// reach bounds the moment up to which a reading has counted what we sent.
type reach struct{ earliest, latest Instant }

// counted is the reach of a reading that comes now. slack is how long a request
// may leave after it was charged.
func counted(now Instant, ticket Ticket, trip, slack Seconds) reach {
	transit := min(trip, longestTransit)
	earliest := ticket.At.Add(-transit/2 - slack/2 - totalSpacing)
	return reach{earliest, max(earliest, now.Add(-transit-slack))}
}

// carry returns the least and the most that can be left now of a stated balance.
func (s Spending) carry(now Instant, over reach, stated, price, perSecond float64) (least, most float64) {
	from := func(moment Instant) float64 { return stated - price*s.since(moment) + now.Sub(moment).at(perSecond) }
	early, late := from(over.earliest), from(over.latest)
	if len(s) == 0 || over.earliest < s[0].At && s[0].Spent > 0 {
		// What has been spent since is forgotten, so nothing can be said to be left.
		return math.Inf(-1), late
	}
	return min(early, late), max(early, late)
}
