package fleet

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/set"
)

const (
	syncTimeout   = 1.0
	retryInterval = 0.5
	// freshFor is how long a member's copy of the ledger can stand in for it.
	freshFor = 5.0
	// maxOutstanding bounds the visits left hanging on a store that ignores its context.
	maxOutstanding = 3
	// giveWay lets the calls that are due at the same instant as a visit go first, so that a simulated run replays.
	giveWay = 137 * time.Nanosecond
	// rememberFor keeps what was learned for a job that runs once a week.
	rememberFor = 8 * 24 * time.Hour
)

var (
	errSlow    = errors.New("no answer within a second")
	errIgnored = errors.New("the store did not apply the update")
)

// visitBy makes sure of a visit to the store no later than the given time.
func (m *Member) visitBy(now, due limit.Instant) {
	if m.visiting != nil || due >= m.dueAt {
		return
	}
	m.dueAt = due
	if delay := max(0, due.Sub(now)).Duration() + giveWay; m.timer == nil {
		m.timer = time.AfterFunc(delay, m.visit)
	} else {
		m.timer.Reset(delay)
	}
}

// visit runs on the timer's goroutine, so that no call ever waits on the store.
func (m *Member) visit() {
	m.mu.Lock()
	v := m.begin()
	m.mu.Unlock()
	if v == nil {
		m.config.Wake()
		return
	}
	// Changed has reported any error.
	_ = m.run(context.Background(), v)
}

// Leave makes a last visit, if the store has yet to hear of something. The member
// reports its outcomes, and gives back its permits and its seat.
func (m *Member) Leave(ctx context.Context) error {
	m.mu.Lock()
	for m.visiting != nil {
		finished := m.visiting.finished
		m.mu.Unlock()
		select {
		case <-finished:
		case <-ctx.Done():
			return ctx.Err()
		}
		m.mu.Lock()
	}
	if m.timer != nil {
		m.timer.Stop()
	}
	if _, seated := m.view.Members[m.id]; !seated && m.alone == nil {
		m.dueAt = never
		m.mu.Unlock()
		return nil
	}
	v, cause := m.begin(), m.cause
	if v != nil {
		v.leaving = true
	}
	m.mu.Unlock()
	if v == nil {
		return cause
	}
	return m.run(ctx, v)
}

// run takes a visit that has begun to the store.
func (m *Member) run(ctx context.Context, v *visit) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(limit.Seconds(syncTimeout).Duration(), func() {
		m.finish(v, grant{}, 0, errSlow)
		cancel()
	})
	var granted grant
	var appliedAt limit.Instant
	err := m.config.Store.Update(ctx, m.config.Key, v.ttl, func(now time.Time, data []byte) ([]byte, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var err error
		appliedAt = m.config.Now()
		granted, err = v.apply(instantOf(now), data)
		return granted.encoded, err
	})
	watchdog.Stop()
	m.mu.Lock()
	m.outstanding--
	m.mu.Unlock()
	if err == nil && granted.ledger == nil {
		err = errIgnored
	}
	m.finish(v, granted, appliedAt, err)
	return err
}

// begin ends the lease, and returns nil if no visit can be made now.
func (m *Member) begin() *visit {
	now := m.config.Now()
	m.dueAt = never
	if m.visiting != nil {
		return nil
	}
	if m.alone != nil && m.outstanding >= maxOutstanding {
		m.failedAt = now
		return nil
	}
	v := &visit{
		id: m.id, config: m.config.Limits, reports: m.reports, inFlight: m.inFlight, need: m.need,
		unused: m.lease.permits, unusedFor: m.lease.ticket.Demand, deposit: m.lease.deposit,
		most: m.spendable(now), answered: m.answered, ttl: m.keepFor(now),
		finished: make(chan struct{}),
		patience: 2 + 2*m.interval(),
		clock:    now.Add(m.offset), born: m.view.Born, notes: m.notes,
	}
	v.config.Slack, v.config.Lag = 2*m.interval(), m.interval()
	switch {
	case m.alone != nil:
		m.view.Clock = v.clock
		v.memory, _ = m.view.Encode()
		v.notes = m.view.Limits.Learner.Notes
		v.down, v.downSince, v.share = true, m.alone.since, m.alone.share()
	case now < m.syncedAt+freshFor:
		v.memory = m.stored
	}
	m.visiting, m.reports, m.need = v, nil, need{}
	m.lease.permits, m.lease.usable, m.lease.first, m.lease.deposit = 0, 0, limit.Cost{}, deposit{}
	m.outstanding++
	return v
}

// keepFor is how long the state is worth keeping. The store must be told
// before it shows the state, so a member with no fresh view assumes the most.
func (m *Member) keepFor(now limit.Instant) time.Duration {
	at := now.Add(m.offset)
	if now > m.syncedAt+freshFor || m.view.Limits.Learned() {
		return rememberFor
	}
	return min(rememberFor, max(set.StaleAfter, m.view.Limits.BusyUntil(at).Sub(at)).Duration())
}

// spendable bounds the permits that the member's own options let it use in one lease.
func (m *Member) spendable(now limit.Instant) int {
	burst := max(1, m.config.Limits.Burst)
	afterBurst := longerLease*m.interval() - m.own.Forecast(now, burst)
	return int(max(1, min(math.Ceil(float64(burst)+float64(afterBurst)*m.own.Status(now).Rate), math.MaxInt32)))
}

func (m *Member) finish(v *visit, granted grant, appliedAt limit.Instant, err error) {
	m.mu.Lock()
	if m.visiting != v {
		m.mu.Unlock()
		return
	}
	now, wasDown := m.config.Now(), m.alone != nil
	m.visiting = nil
	close(v.finished)
	if err == nil {
		m.accept(now, v, granted, appliedAt)
	} else {
		m.fail(now, v, err)
	}
	m.mu.Unlock()
	m.config.Wake()
	if wasDown != (err != nil) {
		m.config.Changed(err)
	}
}

func (m *Member) accept(now limit.Instant, v *visit, granted grant, appliedAt limit.Instant) {
	m.view, m.stored, m.notes, m.alone = granted.ledger, granted.encoded, granted.notes, nil
	m.syncedAt, m.offset = now, granted.ledger.Clock.Sub(appliedAt)
	m.visitTime += (now.Sub(appliedAt) - m.visitTime) / 4
	if length := m.startLease(now, v, granted); !v.leaving && (v.need.wanted() > 0 || m.inFlight > 0) {
		m.visitBy(now, now.Add(length))
	}
	// The grant knows nothing of the answers that came during the visit.
	for _, r := range m.reports {
		m.hear(now, r)
	}
}

func (m *Member) fail(now limit.Instant, v *visit, err error) {
	// The view has heard every report.
	m.cause, m.failedAt, m.reports = err, now, nil
	if m.alone == nil {
		m.alone = m.goAlone(now, v)
	}
	m.alone.size = max(m.alone.size, int(v.crowd.Load()))
}
