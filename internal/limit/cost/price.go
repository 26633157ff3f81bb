package cost

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// A call's cost is not known until it has been charged, so it is estimated as
// the call's weight times a price. The weight is what the request shows: for
// tokens, a quarter of its bytes. The price starts at 1, and follows what the
// server really takes.
//
// Say the balance falls by 3,000 tokens in 10 s, while 500 a second refill. The
// server took 8,000. If the calls of those 10 s weighed 4,000, the price is 2.

const (
	// bytesPerToken is the usual figure for English text.
	bytesPerToken = 4
	// bytesPerInputToken errs high, since such a server counts true tokens, of which dense text has more.
	bytesPerInputToken = 3
	// unstatedOutput weighs an answer whose request sets no max_tokens.
	unstatedOutput = 1000
	// averagedCalls is about how many calls a running mean covers.
	averagedCalls = 20
	// A price outside these bounds is a misreading.
	lowestPrice, highestPrice = 1e-3, 1e6
	// reorderedCalls may fall on either side of a reading, whatever their order of leaving.
	reorderedCalls = 2
)

// givenOf returns the caller's figure for a unit. Nobody knows an answer's length in advance.
func givenOf(c limit.Cost, unit limit.Unit) float64 {
	if unit == limit.OutputTokens {
		return 0
	}
	return c.Given
}

// weightOf is zero if the request shows nothing.
func weightOf(c limit.Cost, unit limit.Unit) float64 {
	switch unit {
	case limit.AllTokens:
		return max(c.Bytes/bytesPerToken, c.MaxTokens)
	case limit.InputTokens:
		return c.Bytes / bytesPerInputToken
	case limit.OutputTokens:
		if c.Bytes > 0 {
			return cmp.Or(c.MaxTokens, unstatedOutput)
		}
		return c.MaxTokens
	case limit.Bytes:
		return c.Bytes
	default:
		// A query's points depend on what it selects, not on its length.
		return 1
	}
}

// Baseline is an earlier reading, from which the price is measured.
type Baseline struct {
	Remaining float64
	// Earliest and Latest are the ends of its reach, with the weight sent by each.
	Earliest, Latest stated.Total
}

func (b Baseline) ends() [2]stated.Total { return [2]stated.Total{b.Earliest, b.Latest} }

// Pricing turns weights into costs.
type Pricing struct {
	Price float64
	// Typical is the mean weight of recent calls.
	Typical float64
	// The price is measured from Older. Newer takes its place once a whole quota has been spent since.
	Older, Newer Baseline
}

func (p *Pricing) weigh(cost limit.Cost, unit limit.Unit) float64 {
	return cmp.Or(givenOf(cost, unit)/p.Price, weightOf(cost, unit), p.Typical)
}

// Note takes the weight of a call that has left.
func (p *Pricing) Note(weight float64) { p.Typical += (weight - p.Typical) / averagedCalls }

// hear takes a cost that the server stated.
func (p *Pricing) hear(cost, weight float64) {
	p.Price = limit.Clamp(p.Price+(cost/weight-p.Price)/averagedCalls, lowestPrice, highestPrice)
}

func (p *Pricing) restart(from Baseline) { p.Older, p.Newer = from, from }

// bounds returns the prices that explain the move from Older to latest,
// whichever end of their reaches the readings were taken at.
func (p *Pricing) bounds(latest Baseline, perSecond, rounding float64) (low, high float64) {
	doubt := reorderedCalls * p.Typical
	low = math.Inf(1)
	for _, from := range p.Older.ends() {
		for _, to := range latest.ends() {
			taken, weight := p.Older.Remaining-latest.Remaining+to.At.Sub(from.At).At(perSecond), to.Spent-from.Spent
			if to.At >= from.At {
				low = min(low, (taken-rounding)/(max(0, weight)+doubt))
			}
			if weight <= doubt || taken < 0 {
				high = math.Inf(1)
			} else {
				high = max(high, (taken+rounding)/(weight-doubt))
			}
		}
	}
	return low, high
}

// measure moves the price no further than a reading demands. A quota that is
// full may have lost some of its refill, and one that is empty may hide a debt.
func (p *Pricing) measure(latest Baseline, size, perSecond, rounding float64) {
	if latest.Latest.At < p.Older.Earliest.At {
		// A fleet reports out of order, and a reading from before the baseline measures nothing.
		return
	}
	low, high := p.bounds(latest, perSecond, rounding)
	full := perSecond > 0 && latest.Remaining+rounding+reorderedCalls*p.Typical*p.Price >= size
	if !full {
		p.Price = max(p.Price, low)
	}
	if latest.Remaining > 0 {
		p.Price = min(p.Price, high)
	}
	p.Price = limit.Clamp(p.Price, lowestPrice, highestPrice)
	switch {
	case full && !math.IsInf(high, 1), latest.Remaining >= size:
		p.restart(latest)
	case (latest.Earliest.Spent-p.Newer.Earliest.Spent)*p.Price > size:
		p.Older, p.Newer = p.Newer, latest
	}
}
