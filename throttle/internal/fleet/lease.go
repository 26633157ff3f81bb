package fleet

import (
	"cmp"
	"math"
	"slices"

	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// leaseTime grows with the fleet, so that visits seldom collide.
	leaseTime, leaseTimePerMember, longestLease = 0.25, 0.005, 4.0
	// shortestLease and longerLease bound the jitter, as shares of the lease time.
	shortestLease, longerLease = 0.75, 1.25
	// shortestGap is the least time between visits, as a share of the lease time.
	shortestGap = 0.08
	// Calls that cannot wait long get leasesInPatience leases in that time, of at least briefestLease.
	leasesInPatience, briefestLease = 4, 0.05
	// hurryMemory is the time in which the lease time grows most of the way back.
	hurryMemory = 60.0
	// longestNap is how long a member that must wait goes without news.
	longestNap = 1.0
	// catchUp is how far behind its schedule a lease may still be spent.
	catchUp = 0.025
)

// lease is the permits that a member took at its last visit.
type lease struct {
	// permits go back to the store if unspent. A refusal can leave fewer usable.
	permits, usable int
	// ticket is that of the next permit. othersOpen is what the other members held then.
	ticket     limit.Ticket
	othersOpen float64
	// first is what the first permit was charged, and budget what all those left are worth, in typical calls.
	first  limit.Cost
	budget float64
	// deposit is what the whole lease was charged.
	deposit deposit
	// cause is what the calls that wait for it are held by.
	cause limit.Cause
	// shortenedBy is taken off the lease time.
	shortenedBy limit.Seconds
	// othersRate is the permits a second that the other members have lately taken.
	othersRate float64
	// gated says that it was cut short by something that opens at a stroke.
	gated bool
	// The permits leave from nextAt, with spacing between them.
	nextAt  limit.Instant
	spacing limit.Seconds
	// urgentAt is when an urgent call may next go ahead of that schedule.
	urgentAt limit.Instant
	// shortfalls counts the visits in a row that got less than they asked for,
	// and letdowns those that left an urgent call waiting.
	shortfalls, letdowns int
}

func (m *Member) interval() limit.Seconds { return m.intervalNear(leaseTime) }

// intervalNear is as near to the wanted one as the store can serve.
func (m *Member) intervalNear(wanted limit.Seconds) limit.Seconds {
	perMember := max(leaseTimePerMember, 2*m.visitTime)
	return min(max(wanted, limit.Seconds(m.members())*perMember), longestLease)
}

// suit shortens the lease time for calls with little patience. They fail rather
// than queue, so permits that came in a bunch would find nobody waiting. It
// grows back slowly, since the flow is even only while it is steady.
func (l *lease) suit(patience, since limit.Seconds) {
	l.shortenedBy *= limit.Seconds(math.Exp(-float64(since / hurryMemory)))
	if patience > 0 {
		l.shortenedBy = max(l.shortenedBy, leaseTime-max(briefestLease, patience/leasesInPatience))
	}
}

func (m *Member) checkLease(now limit.Instant, demand limit.Demand) limit.Hold {
	if m.lease.usable == 0 || !m.affords(demand.Cost) {
		return m.awaitLease(now, demand)
	}
	due := m.lease.nextAt
	if m.hurries(now, demand) {
		due = min(due, m.lease.urgentAt)
	}
	if wait := due.Sub(now); wait > 1e-9 {
		return limit.Hold{Wait: wait, Cause: m.lease.cause}
	}
	return limit.Hold{}
}

// affords always admits the call that a lease was taken for, though prices move.
func (m *Member) affords(cost limit.Cost) bool {
	l := &m.lease
	return cost == l.first && len(m.need.spent) == 0 || worth(m.view.Limits, cost) <= max(0, l.budget)
}

// awaitLease arranges the next visit, and says what the member knows of the wait.
func (m *Member) awaitLease(now limit.Instant, demand limit.Demand) limit.Hold {
	var hold limit.Hold
	if now < m.syncedAt+freshFor {
		hold = m.localHold(m.view.Limits.Check(now.Add(m.offset), demand))
	}
	gap := shortestGap * m.interval()
	switch {
	case m.lease.shortfalls == 0:
		m.visitBy(now, m.syncedAt.Add(gap))
	case m.lease.gated:
		// It comes as the gate opens, but not at the same instant as all the others.
		stagger := limit.Seconds(chance.Float64() * float64(m.members()-1) * leaseTimePerMember)
		m.visitBy(now, max(now.Add(hold.Wait), m.syncedAt.Add(gap)).Add(stagger))
	}
	if m.hurries(now, demand) {
		// It comes for the next token as it accrues, unless others keep taking it.
		m.visitBy(now, max(now.Add(hold.Wait), m.syncedAt.Add(gap*limit.Seconds(max(1, m.lease.letdowns)))))
	}
	nap := longerLease * m.interval()
	if hold.Wait > 2*longestNap && hold.Wait != limit.Forever {
		nap = max(nap, longestNap)
	}
	m.visitBy(now, now.Add(nap))
	if hold == (limit.Hold{}) {
		return limit.Hold{Wait: limit.Forever, Cause: cmp.Or(m.lease.cause, byStore)}
	}
	return hold
}

func (m *Member) spendLease(now limit.Instant, demand limit.Demand) limit.Ticket {
	l := &m.lease
	// A visit that began since Check has given the permit back. The next one
	// counts the request as in flight, but must charge for it too.
	if l.usable == 0 {
		m.need.overdrawn++
	} else {
		l.permits, l.usable = l.permits-1, l.usable-1
	}
	l.budget -= worth(m.view.Limits, demand.Cost)
	l.nextAt = max(l.nextAt, now.Add(-catchUp)).Add(l.spacing)
	if demand.Priority == limit.Urgent {
		turn := limit.Seconds(1 / m.rate(now))
		l.urgentAt = max(l.urgentAt, now.Add(-urgentTogether*turn)).Add(turn)
	}
	ticket := l.ticket
	l.ticket.Number++
	ticket.At, ticket.Open, ticket.Demand = now.Add(m.offset), l.othersOpen+float64(m.inFlight-1), demand
	return ticket
}

// hear tries an outcome on the member's view, ahead of the next visit. After a
// refusal, or a balance too low for the lease, only as much of it stays usable as the
// models would grant again: none if the scope is paused, all if one bad row is to blame.
func (m *Member) hear(now limit.Instant, r report) {
	limits, at, l := m.view.Limits, now.Add(m.offset), &m.lease
	m.visitBy(now, now.Add(longerLease*m.interval()))
	if r.outcome.Result != limit.Refused && !m.overdraws(r.outcome.Readings) {
		r.feed(at, limits)
		return
	}
	limits.Withdraw(at, l.usable, l.ticket.Demand)
	r.feed(at, limits)
	l.usable, _, _ = limits.Take(at, l.usable, l.ticket.Demand)
	// The others should hear of it soon.
	m.visitBy(now, m.syncedAt.Add(m.interval()/4))
}

// overdraws says that the server states less than the member is about to use.
func (m *Member) overdraws(readings []limit.Reading) bool {
	return m.lease.usable > 0 && slices.ContainsFunc(readings, func(r limit.Reading) bool {
		return r.Unit == limit.Requests && !r.PolicyOnly && r.Remaining < float64(m.lease.usable+m.inFlight)
	})
}

// startLease schedules a grant's permits, and returns how long the lease lasts.
func (m *Member) startLease(now limit.Instant, v *visit, g grant) (length limit.Seconds) {
	l := &m.lease
	since := max(0, g.ticket.At.Sub(l.ticket.At))
	l.countOthers(g.ticket, since)
	l.suit(v.need.patience, since)
	l.permits, l.usable, l.ticket, l.nextAt, l.cause = g.permits, g.permits, g.ticket, now, cmp.Or(g.cause, byStore)
	l.othersOpen, l.gated = max(0, g.ticket.Open-float64(v.inFlight)), g.gated
	l.first, l.budget = g.first, float64(g.permits-1)+worth(m.view.Limits, g.first)
	l.deposit = g.deposit
	l.shortfalls = countRun(l.shortfalls, g.permits < v.need.wanted())
	l.letdowns = countRun(l.letdowns, g.permits < v.need.urgent)

	interval := m.intervalNear(leaseTime - l.shortenedBy)
	length = interval
	if m.members() > 1 {
		// Jitter keeps members out of step, and gives each its turn at the front.
		// It would only make the flow uneven for one that has the limit to itself.
		length *= limit.Seconds(shortestLease + chance.Float64()*(longerLease-shortestLease))
	}
	l.spacing = length / limit.Seconds(max(1, l.permits))
	if l.shortfalls == 0 || l.gated {
		l.spacing = min(l.spacing, limit.Seconds(1/m.rate(now)))
	} else if l.permits == 0 && !g.spared {
		length = max(length, min(g.wait, longestNap))
	}
	if left, contested := awaitedPacer(m.view.Clock, m.view.Limits); contested && l.permits > 0 && !l.gated {
		m.takeTurn(now, left, length, interval, max(v.need.queued, m.need.queued))
	}
	return length
}

func countRun(run int, continues bool) int {
	if continues {
		return run + 1
	}
	return 0
}

// takeTurn sends permits a fixed time after they accrued, so that the members'
// turns join into an even flow. A ramp falls back in every thin second, and a
// full one does not make up for it.
func (m *Member) takeTurn(now limit.Instant, left float64, length, interval limit.Seconds, queued int) {
	l, perSecond := &m.lease, m.rate(now)
	accruedIn, delay := limit.Seconds(float64(l.permits)/perSecond), interval*shortestLease-limit.Seconds(left/perSecond)
	// Calls beyond those queued must wait for a worker to come back.
	ready := min(1, float64(queued)/float64(l.permits))
	span := min(length, accruedIn+limit.Seconds(1-ready)*max(0, delay-accruedIn))
	l.spacing = span / limit.Seconds(l.permits)
	l.nextAt = now.Add(max(0, delay-span+l.spacing-catchUp))
}
