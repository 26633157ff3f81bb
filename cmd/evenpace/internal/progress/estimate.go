package progress

import "time"

const (
	// lateTicks is how many redraws the rate on show is averaged over.
	lateTicks = int(2 * time.Second / redrawEvery)
	// keptTicks is how far back the estimate looks, which must span a few slow answers.
	keptTicks = int(5 * time.Minute / redrawEvery)
)

// history is how many rows had ended at each redraw.
type history []int

func (h history) with(ended int) history { return append(h[max(0, len(h)-2*keptTicks):], ended) }

func (h history) ended() int { return h[len(h)-1] }

func (h history) perSecondOver(ticks int) float64 {
	ticks = min(ticks, len(h)-1)
	return float64(h.ended()-h[len(h)-1-ticks]) / (float64(ticks) * redrawEvery.Seconds())
}

func (h history) lately() float64 { return h.perSecondOver(lateTicks) }

// steadily is the rate over the later half of the history, which leaves out a
// slow start, or over all of it if no row ended in that half.
func (h history) steadily() float64 {
	if rate := h.perSecondOver(max(lateTicks, len(h)/2)); rate > 0 {
		return rate
	}
	return h.perSecondOver(len(h))
}

// timeLeft is the limit's forecast while rows end about as fast as the limit
// allows, since only that knows how a ramp will grow. Otherwise something else
// holds the job back, such as slow answers, and only its own record can tell.
func (j Job) timeLeft(seen history) (left time.Duration, known bool) {
	rows := max(0, j.Rows-seen.ended())
	left = j.Forecast((rows + j.PerRequest - 1) / j.PerRequest)
	if allowed, _ := j.Pace(); seen.lately() >= allowed*float64(j.PerRequest)/2 && seen.lately() > 0 {
		return left, true
	}
	rate := seen.steadily()
	if rate == 0 {
		return 0, false
	}
	return max(left, time.Duration(float64(rows)/rate*float64(time.Second))), true
}
