package limit

import "math"

// Model is one rule on when requests may leave.
type Model interface {
	// Supply is how many such requests the model admits now.
	Supply(now Instant, demand Demand) Supply
	// Spend charges requests that are leaving.
	Spend(now Instant, count float64, demand Demand)
	// Refund takes back requests that were admitted and never sent.
	Refund(now Instant, count float64, demand Demand)
	// Outlook looks ahead, to that many more calls.
	Outlook(now Instant, calls float64) Outlook
}

// Cause names the model that makes a request wait.
type Cause string

// The causes. They are shown to users.
const (
	ByRamp      Cause = "ramp"
	ByRate      Cause = "rate"
	ByQuota     Cause = "quota"
	ByPublished Cause = "published limit"
	ByLearner   Cause = "learned limit"
	ByPause     Cause = "refusal"
	ByOpen      Cause = "open requests"
)

// Hold is why a request must wait. The zero Hold admits it.
type Hold struct {
	// Wait is the time until the answer may be different.
	Wait  Seconds
	Cause Cause
	// Reopens, if set, says that the server is shut for longer than the wait
	// limit, and until when. The request should fail rather than wait.
	Reopens Instant
}

// Supply is how many requests may go now and, if not one, what holds them, as in Hold.
type Supply struct {
	Room    float64
	Wait    Seconds
	Cause   Cause
	Reopens Instant
}

// Ample is the supply of a model that holds nothing back.
var Ample = Supply{Room: math.Inf(1)}

// By names the cause of any wait.
func (s Supply) By(cause Cause) Supply { s.Cause = cause; return s }

// And is what both allow.
func (s Supply) And(other Supply) Supply {
	if other.Wait > s.Wait {
		s.Wait, s.Cause = other.Wait, other.Cause
	}
	s.Room, s.Reopens = min(s.Room, other.Room), max(s.Reopens, other.Reopens)
	return s
}

// Or is what either allows.
func (s Supply) Or(other Supply) Supply {
	return Supply{Room: max(s.Room, other.Room), Wait: min(s.Wait, other.Wait), Cause: s.Cause}
}

// ClosedUntil admits nothing before a moment, and anything from then on.
func ClosedUntil(now, until Instant) Supply {
	if now >= until {
		return Ample
	}
	return Supply{Wait: until.Sub(now)}
}

// Places is what a cap on open requests leaves. A cap of zero is none.
func Places(most, open float64) Supply {
	switch {
	case most == 0:
		return Ample
	case open+1 > most:
		return Supply{Wait: Forever, Cause: ByOpen}
	}
	return Supply{Room: most - open}
}

// Outlook is what a model expects of a number of calls.
type Outlook struct {
	// Rate is the sustained requests a second, or +Inf.
	Rate float64
	// Takes is how long the calls would take, by this model alone.
	Takes Seconds
	// BusyUntil is the time before which forgetting the model would let too much go.
	BusyUntil Instant
}

// Clear is the outlook of a model that holds nothing back.
var Clear = Outlook{Rate: math.Inf(1)}

// And is the outlook under both models.
func (o Outlook) And(other Outlook) Outlook {
	return Outlook{min(o.Rate, other.Rate), max(o.Takes, other.Takes), max(o.BusyUntil, other.BusyUntil)}
}
