// Package fleet lets processes share one scope's limit through a store. The
// store holds the limit's models; each member visits it a few times a second,
// reports its outcomes, and leaves with a short lease of permits.
package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// Store is throttle.Store.
type Store interface {
	Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error
}

// Config describes one member.
type Config struct {
	Store  Store
	Key    string
	Limits limit.Config
	// Size is the number of processes, or zero to go by those seen.
	Size       int
	FailClosed bool

	// Lock is held around every call to the member, and around its calls to Wake.
	Lock sync.Locker
	// Now is the clock that the caller passes in.
	Now func() float64
	// Wake says that Admit may have a new answer.
	Wake func()
	// Changed reports the loss of the store or, with nil, its return.
	Changed func(error)
}

// catchUp is how far behind its schedule a lease may still be spent.
const catchUp = 0.025

// Member is one process's part in one scope.
type Member struct {
	config Config
	id     string

	last lease
	// offset turns the local clock into the ledger's.
	offset   float64
	syncedAt float64
	// visitTime is about how long a visit takes when nobody interferes.
	visitTime float64

	permits         int
	nextAt, spacing float64
	// satisfied says that the last visit got all that it asked for.
	satisfied bool

	queued, used, inFlight int
	reports                []report

	timer *time.Timer
	dueAt float64
	// visiting is the visit whose result still counts. Others have timed out.
	visiting    *visit
	outstanding int

	alone    *solo
	cause    error
	failedAt float64
}

// NewMember makes no contact with the store until there is a call to admit.
func NewMember(config Config) *Member {
	unixNow := float64(time.Now().UnixMicro()) / 1e6
	return &Member{
		config: config, id: rand.Text()[:10], offset: unixNow - config.Now(),
		syncedAt: math.Inf(-1), dueAt: math.Inf(1), satisfied: true,
	}
}

// Admit asks for one permit on behalf of the first of the queued calls. A
// positive wait means no, and +Inf means not before Wake.
func (m *Member) Admit(now float64, queued int) (ticket limit.Ticket, wait float64, err error) {
	m.queued = queued
	switch {
	case m.alone != nil && m.config.FailClosed && now > m.failedAt+retryInterval:
		// The store may have come back since.
		m.visitBy(now, now)
		wait = math.Inf(1)
	case m.alone != nil:
		m.visitBy(now, now+retryInterval)
		if m.config.FailClosed {
			return ticket, 0, fmt.Errorf("the shared limit's store is unavailable: %w", m.cause)
		}
		ticket, wait = m.alone.admit(now + m.offset)
	case m.permits == 0:
		if m.satisfied {
			m.visitBy(now, m.syncedAt+shortestGap)
		}
		m.visitBy(now, now+m.interval())
		wait = math.Inf(1)
	case now+1e-9 < m.nextAt:
		wait = m.nextAt - now
	default:
		m.permits--
		m.nextAt = max(m.nextAt, now-catchUp) + m.spacing
		ticket = m.last.ticket
	}
	if wait == 0 {
		m.queued--
		m.used++
		m.inFlight++
	}
	return ticket, wait, nil
}

// Observe feeds back the outcome of an admitted request.
func (m *Member) Observe(now float64, ticket limit.Ticket, outcome limit.Outcome) {
	m.inFlight--
	m.record(now, report{ticket: ticket, outcome: outcome})
}

// Adopt is Observe for a request that another scope admitted.
func (m *Member) Adopt(now, admittedAt float64, outcome limit.Outcome) {
	m.record(now, report{ticket: limit.Ticket{At: admittedAt + m.offset}, outcome: outcome, adopted: true})
}

func (m *Member) record(now float64, r report) {
	if m.alone != nil {
		r.feed(now+m.offset, m.alone.ledger.Limits)
		return
	}
	m.reports = append(m.reports, r)
	if r.outcome.Result == limit.Refused {
		// The rest of the lease waits for the fleet's answer to this.
		m.nextAt = math.Inf(1)
		m.visitBy(now, m.syncedAt+m.interval()/4)
	}
	m.visitBy(now, now+m.interval())
}

// view is the member's latest copy of the fleet's models.
func (m *Member) view(now float64) *limit.Set {
	switch {
	case m.alone != nil:
		return m.alone.ledger.Limits
	case m.last.ledger != nil:
		return m.last.ledger.Limits
	}
	return limit.NewSet(now+m.offset, &m.config.Limits)
}

// Status describes the whole fleet's limit.
func (m *Member) Status(now float64) limit.Status { return m.view(now).Status(now + m.offset) }

// Forecast supposes that the other members have as much left to do.
func (m *Member) Forecast(now float64, calls int) float64 {
	return m.view(now).Forecast(now+m.offset, calls*m.members())
}

// BusyUntil is the time before which the member must not be forgotten.
func (m *Member) BusyUntil(now float64) float64 {
	if m.alone != nil {
		return m.view(now).BusyUntil(now+m.offset) - m.offset
	}
	return 0
}

func (m *Member) members() int {
	if m.last.ledger == nil {
		return 1
	}
	return len(m.last.ledger.Members)
}
