package limit

import (
	"math"
	"time"
)

// Instant is a moment on any steady clock, in seconds from that clock's start.
type Instant float64

// Seconds is a length of time. It is a float, since it is mostly multiplied by rates.
type Seconds float64

// Forever is a wait that only an event can end.
var Forever = Seconds(math.Inf(1))

// LongestReset is the furthest reset that is believed: a day, and a change of clocks.
const LongestReset Seconds = 25 * 3600

// longestDuration stands for any longer wait, so that sums cannot overflow.
const longestDuration = 100 * 365 * 24 * time.Hour

// Add returns the moment d after t.
func (t Instant) Add(d Seconds) Instant { return t + Instant(d) }

// Sub returns the time from earlier to t.
func (t Instant) Sub(earlier Instant) Seconds { return Seconds(t - earlier) }

// SecondsOf converts a duration.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration rounds up, so that a timer never fires just short of its moment.
func (d Seconds) Duration() time.Duration {
	return time.Duration(math.Ceil(min(float64(d), longestDuration.Seconds()) * 1e9))
}

// At is how many requests go by in d, at a rate.
func (d Seconds) At(perSecond float64) float64 { return float64(d) * perSecond }

// TimeFor is how long count requests take at a rate.
func TimeFor(count, perSecond float64) Seconds { return Seconds(count / perSecond) }

// RateOf is the rate at which count requests take d.
func RateOf(count float64, d Seconds) float64 { return count / float64(d) }

// Clamp keeps a value between two others.
func Clamp[Number ~float64](value, low, high Number) Number { return max(low, min(value, high)) }
