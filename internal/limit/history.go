package limit

// A call's history tells a call that the server will never take from a server
// that takes nothing. A call that is refused again, while others were answered
// in between, was passed over, and says little about the limit.
//
// A call that is refused again and again with nothing else answered may be
// prolonging a ban, so its attempts grow further apart, without end.

const (
	// backoffReach is how long a call's own backoff can be left to space its attempts.
	backoffReach Seconds = 60
	// stepBack is the places in line that a call gives up, times the square of its
	// refusals. The very back of a long line may be past its wait limit.
	stepBack = 8
)

// History is what became of a call's earlier attempts. Its zero value is ready.
type History struct {
	// Call is the call's number. Order is its place in line, which its retries keep.
	Call, Order uint64
	// NotBefore, if set, is the earliest time for the next attempt.
	NotBefore Instant

	refusals, passedOver int
	// answered is the scope's count of answers at the last refusal, and
	// aloneSince the first refusal at that count.
	answered   uint64
	aloneSince Instant
}

// Refused notes a refusal, given the number of answers that the scope has had.
// It returns how often the call has been passed over.
func (h *History) Refused(now Instant, answered uint64) (passedOver int) {
	switch h.refusals++; {
	case h.refusals == 1:
		h.aloneSince = now
	case answered != h.answered:
		h.aloneSince = now
		h.passedOver++
	default:
		// Only another call can show whether the fault is this one's.
		h.Order += uint64(stepBack * h.refusals * h.refusals)
		if age := now.Sub(h.aloneSince); age > backoffReach {
			h.NotBefore = h.aloneSince.Add(nextRung(rungs, age))
		}
	}
	h.answered = answered
	return h.passedOver
}
