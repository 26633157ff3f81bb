package limit

// A call's history tells a call that the server will never take from a server
// that takes nothing. A call that is refused again, while others were answered
// in between, was passed over, and says little about the limit.
//
// A call that is refused again and again with nothing else answered may be
// prolonging a ban, so its attempts grow further apart, without end.

// backoffReach is how long a call's own backoff can be left to space its attempts.
const backoffReach Seconds = 60

// History is what became of a call's earlier attempts. Its zero value is ready.
type History struct {
	// Call is the call's number, and so its place in line, which its retries keep.
	Call uint64
	// NotBefore, if set, is the earliest time for the next attempt.
	NotBefore Instant

	refusals, passedOver int
	// answered is the scope's count of answers at the last refusal, and
	// aloneSince the first refusal at that count.
	answered   uint64
	aloneSince Instant
}

// Refusals is how often the call has been refused.
func (h *History) Refusals() int { return h.refusals }

// Refused notes a refusal, given the number of answers that the scope has had.
// It returns how often the call has been passed over.
func (h *History) Refused(now Instant, answered uint64) (passedOver int) {
	switch h.refusals++; {
	case h.refusals == 1:
		h.aloneSince = now
	case answered != h.answered:
		h.aloneSince = now
		h.passedOver++
	case now > h.aloneSince.Add(backoffReach):
		h.NotBefore = h.aloneSince.Add(NextRung(Rungs, now.Sub(h.aloneSince)))
	}
	h.answered = answered
	return h.passedOver
}

// Rungs are the ages of a closure at which a probe is sent. Each is about half
// as much again as the last, and falls just after a time that people configure.
var Rungs = []Seconds{0.1, 0.25, 0.55, 1.05, 2.1, 3.3, 5.2, 10.2, 15.2, 20.3, 30.3, 45.3, 60.3, 90, 120.5, 185, 305}

// lateGrowth spaces the probes past the last rung, so that any ban is outlasted in the end.
const lateGrowth = 1.33

// NextRung is the first rung past an age.
func NextRung(ladder []Seconds, age Seconds) Seconds {
	for _, rung := range ladder {
		if rung > age+Epsilon {
			return rung
		}
	}
	return age * lateGrowth
}
