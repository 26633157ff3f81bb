package quota

import (
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// A fixed window grants its whole limit again at each reset. We spend the
// balance and wait. Headers do not say whether a window is really fixed, so
// after the reset one request, the probe, goes first, and its reading tells how
// much has come back. reset.go has the rules on when that is.
//
// Say the limit is 100 in 10 s. We send 100 and wait. At the reset the probe
// reads 99, so the other 99 go. Had it read 3, the window would be sliding.

const (
	// An unanswered probe has not been refused, as refusals come quickly. So for
	// each probeInterval of silence, probeGrowth times as many may have left.
	probeInterval limit.Seconds = 1
	probeGrowth   float64       = 4
	// After fixedRenewals in a row, a window is known to be fixed. A length that
	// is a second short cannot pass trustedRenewals. From then on a window goes
	// without its probe, if that would take more than cheapProbe of its length.
	fixedRenewals, trustedRenewals = 2, 4
	cheapProbe                     = 0.01
	// More urgent calls are left spareMargin times what their rate suggests for
	// the rest of a window, and at most mostSpared of it.
	spareMargin, mostSpared = 2.5, 0.9
	// maxBypassed successes in a row show that a window guards some other route,
	// as do maxUnread windows in a row in which no response names it.
	maxBypassed, maxUnread = 10, 2
)

// Phase is where a fixed window stands.
type Phase int

// The phases. The values are stored, so they never change.
const (
	Spendable Phase = iota // the balance is known
	Probing                // the reset has passed, and no reading has come since
)

// Window is what a quota's resets have shown.
type Window struct {
	// Length is the stated length, or our guess at it. Longest is the longest reset seen.
	Length, Longest limit.Seconds
	// ResetAt is when the headers say that the window is sure to have ended, and
	// DueAt when it must have by its length. DueAt is zero in the window that we joined.
	ResetAt, DueAt limit.Instant
	// Pad is added to the resets of a server that rounds them down.
	Pad limit.Seconds

	Phase Phase
	// OpenedAt is when the window's first request left, and Probes how many have left unconfirmed.
	OpenedAt limit.Instant
	Probes   float64
	// StatedEnd is what ResetAt was for the window before.
	StatedEnd limit.Instant
	// Renewals counts the windows in a row that came back whole.
	Renewals int
	// Setbacks counts recent refusals, one for each round trip. The last came at RefusedAt.
	Setbacks  float64
	RefusedAt limit.Instant

	// RoseAt is when the balance last rose before its reset, and Steady says that it
	// was seen not to. In a sliding window, it is since when there has been room to spare.
	RoseAt limit.Instant
	Steady bool

	// Taken is how far readings have lowered our count in this window, and TakenBefore in the last.
	Taken, TakenBefore float64

	// Unread counts the windows in a row in which no response named the quota.
	Unread int
	// Bypassed counts the successes in a row that named no quota.
	Bypassed int
}

func (q *Quota) startWindow(now limit.Instant, reading limit.Reading) {
	q.Renewal = AtReset
	q.Window = Window{Length: reading.Window, Longest: reading.Window, ResetAt: now.Add(reading.Window)}
}

func (w *Window) end() limit.Instant {
	if w.DueAt == 0 {
		return w.ResetAt
	}
	return min(w.ResetAt, w.DueAt)
}

// next is the first reset after now.
func (w *Window) next(now limit.Instant) limit.Instant {
	if now >= w.end() {
		return now.Add(w.Length)
	}
	return w.end()
}

func (q *Quota) windowSupply(now limit.Instant, demand limit.Demand) limit.Supply {
	w := &q.Window
	if now >= w.end() {
		q.renew(now)
	}
	room := q.Balance.Level(now) + limit.Epsilon
	if left := w.end().Sub(now); demand.Outranked > 0 {
		// The room for more urgent calls shrinks to nothing as the reset nears.
		room -= min(demand.Spare()+spareMargin*left.At(demand.Outranked), mostSpared*left.At(q.Outlook(now, 0).Rate))
	}
	if scoutAt := q.scoutTime(); now < scoutAt {
		if room < 2 && room >= 1 {
			return limit.ClosedUntil(now, scoutAt)
		}
		room--
	}
	if room < 1 {
		return limit.ClosedUntil(now, w.end())
	}
	return limit.Supply{Room: room}.And(q.probeSupply(now))
}

func (q *Quota) probeSupply(now limit.Instant) limit.Supply {
	w := &q.Window
	trusted := w.Renewals >= trustedRenewals && q.traffic.FastestTrip > cheapProbe*w.Length
	if w.Phase != Probing || trusted || q.Standing == Assumed {
		return limit.Ample
	}
	silences := math.Floor(float64(now.Sub(w.OpenedAt)/probeInterval) + limit.Epsilon)
	if room := math.Pow(probeGrowth, silences) - w.Probes; room >= 1 {
		return limit.Supply{Room: room}
	}
	return limit.ClosedUntil(now, min(w.end(), w.OpenedAt.Add(limit.Seconds(silences+1)*probeInterval)))
}

func (q *Quota) renew(now limit.Instant) {
	w := &q.Window
	if w.Phase == Probing && w.Probes > 0 {
		// Answers are slower than the window, and nothing was refused.
		w.Renewals++
	}
	if q.Standing == Assumed {
		w.Unread++
	}
	q.Balance.Set(now, q.Limit)
	w.Phase, w.Probes, w.StatedEnd = Probing, 0, w.ResetAt
	w.Taken, w.TakenBefore = 0, w.Taken
	q.open(now)
}

// open begins a window of which no reading has come yet.
func (q *Quota) open(now limit.Instant) {
	w := &q.Window
	w.OpenedAt, w.DueAt = now, now.Add(max(w.Length, probeInterval)+max(limit.Cushion, q.jitter()))
	w.ResetAt = w.DueAt
}

func (q *Quota) noteProbes(now limit.Instant, count float64) {
	if w := &q.Window; w.Phase == Probing {
		if w.Probes == 0 {
			// Many windows begin with their first request.
			q.open(now)
		}
		w.Probes += count
	}
}

// assumeRenewed trusts the reset when a probe is answered without a reading.
func (q *Quota) assumeRenewed(ticket limit.Ticket) {
	if w := &q.Window; w.Phase == Probing && ticket.At >= w.OpenedAt {
		w.Phase = Spendable
	}
}

// bypass refunds a success that named no quota: many servers limit one route,
// such as their login, and state the limit only there.
func (q *Quota) bypass(now limit.Instant, ticket limit.Ticket) {
	q.Window.Bypassed++
	q.assumeRenewed(ticket)
	q.Refund(now, 1, ticket.Demand)
}

// gone says that the server no longer states a quota that had a reset.
func (q *Quota) gone() bool {
	w := &q.Window
	return w.Unread > maxUnread || w.Bypassed >= maxBypassed || w.Longest > 0 && q.Renewal != AtReset && q.Blind > 2*q.Limit
}
