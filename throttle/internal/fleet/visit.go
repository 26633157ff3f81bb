package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

const (
	// leaseTime grows with the fleet, so that visits seldom collide.
	leaseTime, leaseTimePerMember, longestLease = 0.25, 0.005, 4.0
	shortestLease                               = 0.75 // of the lease time
	shortestGap                                 = 0.02
	syncTimeout                                 = 1.0
	retryInterval                               = 0.5
	// freshFor is how long a member's copy of the ledger can stand in for it.
	freshFor = 5.0
	// maxOutstanding bounds the visits left hanging on a store that ignores its context.
	maxOutstanding = 3
	keepFor        = 15 * time.Minute
)

var errSlow = errors.New("no answer within a second")

func (m *Member) interval() limit.Seconds {
	perMember := max(leaseTimePerMember, 2*m.visitTime)
	return min(max(leaseTime, limit.Seconds(m.members())*perMember), longestLease)
}

// visitBy makes sure of a visit to the store no later than the given time.
func (m *Member) visitBy(now, due limit.Instant) {
	if m.visiting != nil || due >= m.dueAt {
		return
	}
	m.dueAt = due
	if delay := max(0, due.Sub(now)).Duration(); m.timer == nil {
		m.timer = time.AfterFunc(delay, m.visit)
	} else {
		m.timer.Reset(delay)
	}
}

// visit runs on the timer's goroutine, so that no call ever waits on the store.
func (m *Member) visit() {
	v := m.begin()
	if v == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watchdog := time.AfterFunc(limit.Seconds(syncTimeout).Duration(), func() {
		m.finish(v, lease{}, 0, errSlow)
		cancel()
	})
	var granted lease
	var appliedAt limit.Instant
	err := m.config.Store.Update(ctx, m.config.Key, keepFor, func(now time.Time, data []byte) ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var err error
		appliedAt = m.config.Now()
		granted, err = v.apply(instantOf(now), data)
		return granted.encoded, err
	})
	watchdog.Stop()
	m.config.Lock.Lock()
	m.outstanding--
	m.config.Lock.Unlock()
	if err == nil && granted.ledger == nil {
		err = errors.New("the store did not apply the update")
	}
	m.finish(v, granted, appliedAt, err)
}

func (m *Member) begin() *visit {
	m.config.Lock.Lock()
	defer m.config.Lock.Unlock()
	now := m.config.Now()
	m.dueAt = never
	if m.visiting != nil {
		return nil
	}
	if m.alone != nil && m.outstanding >= maxOutstanding {
		m.failedAt = now
		m.config.Wake()
		return nil
	}
	v := &visit{
		id: m.id, config: m.config.Limits, reports: m.reports, unused: m.permits, inFlight: m.inFlight, queued: m.queued,
		// A closed loop of workers queues few calls, however many it could make.
		wanted:   m.queued + 2*m.used,
		patience: 2 + 2*m.interval(),
		clock:    now.Add(m.offset),
	}
	v.config.Slack = 2 * m.interval()
	switch {
	case m.alone != nil:
		m.alone.ledger.Clock = v.clock
		v.memory, _ = m.alone.ledger.Encode()
		v.born = m.alone.ledger.Born
		v.down, v.downSince, v.share = true, m.alone.since, m.alone.share()
	case now < m.syncedAt+freshFor:
		v.memory, v.born = m.last.encoded, m.last.ledger.Born
	}
	m.visiting, m.reports, m.permits, m.used, m.queued = v, nil, 0, 0, 0
	m.outstanding++
	return v
}

func (m *Member) finish(v *visit, granted lease, appliedAt limit.Instant, err error) {
	m.config.Lock.Lock()
	if m.visiting != v {
		m.config.Lock.Unlock()
		return
	}
	now, wasDown := m.config.Now(), m.alone != nil
	m.visiting = nil
	if err == nil {
		m.accept(now, v, granted, appliedAt)
	} else {
		m.fail(now, v, err)
	}
	m.config.Wake()
	m.config.Lock.Unlock()
	if wasDown != (err != nil) {
		m.config.Changed(err)
	}
}

func (m *Member) accept(now limit.Instant, v *visit, granted lease, appliedAt limit.Instant) {
	m.last, m.alone, m.syncedAt, m.offset = granted, nil, now, granted.ledger.Clock.Sub(appliedAt)
	m.visitTime += (now.Sub(appliedAt) - m.visitTime) / 4
	m.permits, m.satisfied, m.nextAt = granted.permits, granted.permits == v.wanted, now

	// Jitter keeps members out of step, and gives each its turn at the front.
	length := m.interval() * limit.Seconds(shortestLease+rand.Float64()/2)
	m.spacing = length / limit.Seconds(max(1, m.permits))
	if m.satisfied {
		m.spacing = min(m.spacing, limit.Seconds(1/m.Status(now).Rate))
	} else if m.permits == 0 {
		length = max(length, min(granted.wait, 1))
	}
	if left, contested := granted.ledger.Limits.RampContested(granted.ledger.Clock); contested && m.permits > 0 {
		m.takeTurn(now, left, length, max(v.queued, m.queued))
	}
	if v.wanted > 0 || m.inFlight > 0 || len(m.reports) > 0 {
		m.visitBy(now, now.Add(length))
	}
}

// takeTurn sends permits a fixed time after they accrued, so that the members'
// turns join into an even flow. A ramp falls back in every thin second, and a
// full one does not make up for it.
func (m *Member) takeTurn(now limit.Instant, left float64, length limit.Seconds, queued int) {
	perSecond := m.Status(now).Rate
	accruedIn, delay := limit.Seconds(float64(m.permits)/perSecond), m.interval()*shortestLease-limit.Seconds(left/perSecond)
	// Calls beyond those queued must wait for a worker to come back.
	ready := min(1, float64(queued)/float64(m.permits))
	span := min(length, accruedIn+limit.Seconds(1-ready)*max(0, delay-accruedIn))
	m.nextAt, m.spacing = now.Add(max(0, delay-span)), span/limit.Seconds(m.permits)
}

func (m *Member) fail(now limit.Instant, v *visit, err error) {
	m.cause, m.failedAt = err, now
	if m.alone != nil {
		m.alone.size = max(m.alone.size, int(v.crowd.Load()))
		return
	}
	m.alone = m.goAlone(now, v)
	for _, r := range append(v.reports, m.reports...) {
		r.feed(now.Add(m.offset), m.alone.ledger.Limits)
	}
	m.reports = nil
}
