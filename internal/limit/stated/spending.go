package stated

import (
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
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
	// LongestTransit is the most that a request is taken to spend on its way to the limiter.
	LongestTransit limit.Seconds = 0.1
	// Spacing and maxTotals keep a Spending small enough to store four times a second.
	Spacing   limit.Seconds = 0.005
	maxTotals int           = 24
)

// Total is all that had been spent by a moment.
type Total struct {
	At    limit.Instant `json:"t"`
	Spent float64       `json:"n"`
}

// Spending is a running total, oldest first, with straight lines between its points.
type Spending []Total

// Add records an amount that is spent now.
func (s *Spending) Add(now limit.Instant, amount float64) {
	if len(*s) == 0 {
		*s = append(*s, Total{At: now.Add(-Spacing)})
	}
	n := len(*s)
	last := (*s)[n-1]
	switch {
	case n > 1 && now.Sub(last.At) < Spacing:
		(*s)[n-1].Spent += amount
		return
	case now.Sub(last.At) > 2*Spacing:
		// Nothing was spent in between.
		*s = append(*s, Total{now.Add(-Spacing), last.Spent})
	}
	*s = append(*s, Total{now, last.Spent + amount})
	for len(*s) > maxTotals {
		s.thin(now)
	}
}

// thin drops the point whose loss moves the line least, for its age.
func (s *Spending) thin(now limit.Instant) {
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

func interpolate(from, to Total, moment limit.Instant) float64 {
	return from.Spent + (to.Spent-from.Spent)*float64(moment.Sub(from.At)/max(to.At.Sub(from.At), Spacing))
}

// By is the total at a moment.
func (s Spending) By(moment limit.Instant) float64 {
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

// At is the point of the line at a moment.
func (s Spending) At(moment limit.Instant) Total { return Total{moment, s.By(moment)} }

// TakeBack removes the latest spending, which never took place.
func (s Spending) TakeBack(amount float64) {
	total := s.By(limit.Instant(limit.Forever)) - amount
	for i := len(s) - 1; i >= 0 && s[i].Spent > total; i-- {
		s[i].Spent = total
	}
}

// Forget keeps only what is needed to tell the total from a moment on.
func (s *Spending) Forget(before limit.Instant) {
	for len(*s) > 2 && (*s)[1].At <= before {
		*s = slices.Delete(*s, 0, 1)
	}
}

// Leaving is the moment since which no more than that amount has been spent.
func (s Spending) Leaving(amount float64) limit.Instant {
	total := s.By(limit.Instant(limit.Forever)) - amount
	i := slices.IndexFunc(s, func(point Total) bool { return point.Spent >= total })
	if i <= 0 {
		return 0
	}
	return s[i-1].At.Add(s[i].At.Sub(s[i-1].At) * limit.Seconds((total-s[i-1].Spent)/(s[i].Spent-s[i-1].Spent)))
}

// Since is what has been spent after a moment.
func (s Spending) Since(moment limit.Instant) float64 {
	return s.By(limit.Instant(limit.Forever)) - s.By(moment)
}

// Reach bounds the moment up to which a reading has counted what we sent.
type Reach struct{ Earliest, Latest limit.Instant }

// Carry returns the least and the most that can be left now of a stated balance.
func (s Spending) Carry(now limit.Instant, over Reach, stated, price, perSecond float64) (least, most float64) {
	from := func(moment limit.Instant) float64 {
		return stated - price*s.Since(moment) + now.Sub(moment).At(perSecond)
	}
	early, late := from(over.Earliest), from(over.Latest)
	if len(s) == 0 || over.Earliest < s[0].At && s[0].Spent > 0 {
		// What has been spent since is forgotten, so nothing can be said to be left.
		return math.Inf(-1), late
	}
	return min(early, late), max(early, late)
}
