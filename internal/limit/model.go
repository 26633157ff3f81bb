package limit

import "math"

// model is one rule on when requests may leave.
type model interface {
	// supply is how many such requests the model admits now.
	supply(now Instant, demand Demand) supply
	// spend charges requests that are leaving.
	spend(now Instant, count float64, demand Demand)
	// refund takes back requests that were admitted and never sent.
	refund(now Instant, count float64, demand Demand)
	// outlook looks ahead, to that many more calls.
	outlook(now Instant, calls float64) outlook
}

// Cause names the model that makes a request wait.
type Cause string

// The causes. They are shown to users.
const (
	ByRamp    Cause = "ramp"
	ByRate    Cause = "rate"
	ByQuota   Cause = "quota"
	ByLearner Cause = "learned limit"
	ByPause   Cause = "refusal"
)

// supply is how many requests may go now and, if not one, how long until one may.
type supply struct {
	room  float64
	wait  Seconds
	cause Cause
}

var unlimited = supply{room: math.Inf(1)}

func (s supply) by(cause Cause) supply { s.cause = cause; return s }

func (s supply) and(other supply) supply {
	if other.wait > s.wait {
		s.wait, s.cause = other.wait, other.cause
	}
	s.room = min(s.room, other.room)
	return s
}

func (s supply) or(other supply) supply {
	return supply{max(s.room, other.room), min(s.wait, other.wait), s.cause}
}

func closedUntil(now, until Instant) supply {
	if now >= until {
		return unlimited
	}
	return supply{wait: until.Sub(now)}
}

type outlook struct {
	// rate is the sustained requests a second, or +Inf.
	rate float64
	// takes is how long the calls would take, by this model alone.
	takes Seconds
	// busyUntil is the time before which forgetting the model would let too much go.
	busyUntil Instant
}
