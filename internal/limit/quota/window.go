package quota

import (
	"cmp"
	"math"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

// A window, fixed or sliding, counts a request for one length at most. So a spent
// balance comes back at the stated reset, or as our own requests grow that old,
// whichever is sooner. Resets are stated in whole seconds, so on a short window
// the second is much sooner. Until that has worked a few times one request, the
// probe, goes first, and its reading tells how much has come back.
//
// Say the limit is 100 in 10 s, and we sent 60 at 0 s and 40 at 3 s. The probe
// goes just after 10 s. If it reads 99, the window is fixed and 99 more follow.
// If it reads 59, it is sliding: 59 follow, and 40 more just after 13 s.
//
// A stated reset may be late, or be a bucket's. So the last few requests of the
// first balance are scouts, sent ever further apart. They show, at no risk of a
// refusal, whether anything comes back sooner.

const (
	// An unanswered probe has not been refused, as refusals come quickly. So for
	// each second of silence, probeGrowth times as many may have left.
	probeGrowth = 4
	// A length that is a second short cannot pass trustedRenewals in a row.
	trustedRenewals = 4
	// shortWindow is the longest whose length is guessed low. Beyond it a second is too little to risk a refusal for.
	shortWindow limit.Seconds = 30
	// A length is stretched by clockShare for the errors of clocks, and by
	// travelShare of the fastest round trip for uneven times of travel.
	clockShare, travelShare = 0.002, 0.75
	// The first scout goes at this age, and each further one at twice the last, up to oldestScout.
	firstScout, oldestScout limit.Seconds = 0.55, 40
	// Scouts go within riseShare of a length, and bucketRises in a row cannot all be a window's reset.
	riseShare, bucketRises = 0.75, 3
	// riseStep of the limit is the least rise that nodes which count apart do not show by chance.
	riseStep = 0.1
	// fadingShare of a window is the most that others can have spent just after its reset.
	fadingShare = 0.25
	// More urgent calls are left spareMargin times what their rate suggests for
	// the rest of a window, and at most mostSpared of it.
	spareMargin, mostSpared = 2.5, 0.9
)

// Window is what a quota's resets have shown.
type Window struct {
	// Length is the stated length, or our guess at it. Longest is the longest reset that is believed.
	Length, Longest limit.Seconds
	// Late says that the stated resets have proved later than the true ones.
	Late bool `json:",omitzero"`
	// ResetAt is when the window is sure to have ended.
	ResetAt limit.Instant
	// Others is how much of it the server counts beyond our own requests.
	Others float64 `json:",omitzero"`

	// RenewedAt is when the count last rose by the clock.
	RenewedAt limit.Instant
	// Probing says that no reading has confirmed that. Probes have left since OpenedAt.
	Probing  bool    `json:",omitzero"`
	Probes   float64 `json:",omitzero"`
	OpenedAt limit.Instant
	// Renewals counts the probes in a row that were accepted.
	Renewals int
	// Rises counts the scouts in a row that found a rise. Scouted says that they found nothing more.
	Rises   int `json:",omitzero"`
	Scouted bool
}

// stretch is how long after one request another can leave, and not meet it in a window.
func (q *Quota) stretch() limit.Seconds {
	jitter := min(cmp.Or(q.traffic.FastestTrip, limit.LongestJitter), limit.LongestJitter)
	return q.Window.Length*(1+clockShare) + travelShare*jitter + 2*stated.Spacing
}

// nextRenewal is when a spent balance next gains a request.
func (q *Quota) nextRenewal() limit.Instant {
	w := q.Window
	trusted := w.Renewals >= trustedRenewals || q.Standing == stated.Assumed
	if ours := q.Limit - w.Others; ours >= 1 && (trusted || w.Renewals > 0 && (w.Probing || q.traffic.InFlight == 0)) {
		return min(w.ResetAt, q.Sent.Leaving(ours-1).Add(q.stretch()))
	}
	return w.ResetAt
}

// renew raises a spent count, if the time has come.
func (q *Quota) renew(now limit.Instant) {
	w := q.Window
	if q.Balance.Level(now)+limit.Epsilon >= 1 || now < q.nextRenewal() {
		return
	}
	from := now.Add(-q.stretch())
	q.Sent.Forget(from.Add(-q.traffic.Trip - q.config.Slack - 1))
	free := max(1, q.Limit-w.Others-q.Sent.Since(from))
	if w.Probing && w.Probes > 0 && now > w.OpenedAt.Add(w.Length) {
		// Answers are slower than the window, and nothing was refused.
		w.Renewals++
	}
	byReset := now >= w.ResetAt && free < q.Limit
	if byReset || now > w.OpenedAt.Add(w.Length/2) {
		w.Probes, w.Probing = 0, q.Standing != stated.Assumed && (byReset || w.Renewals < trustedRenewals)
		// Scouts would hold up a balance that comes back a little at a time.
		w.Scouted = w.Scouted || w.Renewals > 0 && w.Rises == 0
		if w.Probing && byReset {
			free = q.Limit
		}
	} else if !w.Probing && w.Renewals < trustedRenewals && q.Standing != stated.Assumed {
		// Until it is trusted, only readings show how much more has come back.
		free = 1
	}
	q.Balance.Set(now, free)
	w.RenewedAt, w.ResetAt = now, now.Add(max(w.Longest, q.stretch(), 1))
}

func (w *Window) spend(now limit.Instant, count float64) {
	if w.Probes == 0 {
		w.OpenedAt = now
	}
	w.Probes += count
}

func (q *Quota) windowSupply(now limit.Instant, demand limit.Demand) limit.Supply {
	w := q.Window
	q.renew(now)
	room := q.Balance.Level(now) + limit.Epsilon
	if room < 1 {
		return limit.Supply{Wait: max(q.nextRenewal().Sub(now), limit.Epsilon)}
	}
	if left := w.ResetAt.Sub(now); demand.Outranked > 0 && left > 0 {
		// The room for more urgent calls shrinks to nothing as the reset nears.
		if room -= min(demand.Spare()+spareMargin*left.At(demand.Outranked), mostSpared*left.At(q.Limit/float64(w.Length))); room < 1 {
			return limit.ClosedUntil(now, w.ResetAt)
		}
	}
	available := limit.Supply{Room: room}
	if !w.Scouted && q.Standing == stated.Live && float64(demand.Backlog) > room {
		available = q.scoutSupply(now, room)
	}
	return available.And(w.probeSupply(now))
}

func (w *Window) probeSupply(now limit.Instant) limit.Supply {
	if !w.Probing {
		return limit.Ample
	} else if w.Probes == 0 {
		return limit.Supply{Room: 1}
	}
	silences := math.Floor(float64(now.Sub(w.OpenedAt)) + limit.Epsilon)
	if room := math.Pow(probeGrowth, silences) - w.Probes; room >= 1 {
		return limit.Supply{Room: room}
	}
	return limit.ClosedUntil(now, w.OpenedAt.Add(limit.Seconds(silences+1)))
}

// lastScoutAge is zero where the window is too small for any.
func (q *Quota) lastScoutAge() (last limit.Seconds) {
	for age, scouts := firstScout, 1.0; age <= min(oldestScout, riseShare*q.Window.Length) && scouts <= q.Limit/2; age, scouts = 2*age, scouts+1 {
		last = age
	}
	return last
}

// scoutSupply keeps one request for each scout that is still to go.
func (q *Quota) scoutSupply(now limit.Instant, room float64) limit.Supply {
	for age := q.lastScoutAge(); age >= firstScout && now < q.Window.OpenedAt.Add(age); age /= 2 {
		if room--; room < 1 {
			return limit.ClosedUntil(now, q.Window.OpenedAt.Add(age))
		}
	}
	return limit.Supply{Room: room}
}

func (q *Quota) windowOutlook(now limit.Instant, calls float64) limit.Outlook {
	length := max(q.Window.Length, 1)
	next := q.nextRenewal()
	if now >= q.Window.ResetAt {
		next = now.Add(length)
	}
	return stated.WindowOutlook(now, calls-q.left(now), q.Limit*(1-q.Others()), length, next)
}
