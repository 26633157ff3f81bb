package call

import "github.com/evenpace-go/evenpace/internal/limit"

// A call's history tells a call that the server will never take from a server
// that takes nothing. A call that is refused again, while others were answered
// in between, was passed over, and says little about the limit.
//
// A call that is refused again and again with nothing else answered may be
// prolonging a ban, so its attempts grow further apart, without end.

const (
	// backoffReach is how long a call's own backoff can be left to space its attempts.
	backoffReach limit.Seconds = 60
	// lateGap is the share of the time so far by which they are then spaced, so that any ban is outlasted in the end.
	lateGap = 0.33
)

// History is what became of a call's earlier attempts. Its zero value is ready.
type History struct {
	// Call is the call's number, and so its place in line, which its retries keep.
	Call uint64
	// NotBefore, if set, is the earliest time for the next attempt.
	NotBefore limit.Instant

	refusals, passedOver int
	// answered is the scope's count of answers at the last refusal, and
	// aloneSince the first refusal at that count.
	answered   uint64
	aloneSince limit.Instant
}

// Refusals is how often the call has been refused.
func (h *History) Refusals() int { return h.refusals }

// Refused notes a refusal, given the number of answers that the scope has had.
// It returns how often the call has been passed over.
func (h *History) Refused(now limit.Instant, answered uint64) (passedOver int) {
	switch h.refusals++; {
	case h.refusals == 1:
		h.aloneSince = now
	case answered != h.answered:
		h.aloneSince = now
		h.passedOver++
	case now > h.aloneSince.Add(backoffReach):
		h.NotBefore = now.Add(lateGap * now.Sub(h.aloneSince))
	}
	h.answered = answered
	return h.passedOver
}
