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
	Now func() limit.Instant
	// Wake says that Check may have a new answer.
	Wake func()
	// Changed reports the loss of the store or, with nil, its return.
	Changed func(error)
}

// catchUp is how far behind its schedule a lease may still be spent.
const catchUp = 0.025

var never = limit.Instant(math.Inf(1))

func instantOf(t time.Time) limit.Instant { return limit.Instant(t.UnixMicro()) / 1e6 }

// Member is one process's part in one scope.
type Member struct {
	config Config
	id     string

	last lease
	// offset turns the local clock into the ledger's.
	offset   limit.Seconds
	syncedAt limit.Instant
	// visitTime is about how long a visit takes when nobody interferes.
	visitTime limit.Seconds

	permits int
	nextAt  limit.Instant
	spacing limit.Seconds
	// satisfied says that the last visit got all that it asked for.
	satisfied bool

	queued, used, inFlight int
	reports                []report

	timer *time.Timer
	dueAt limit.Instant
	// visiting is the visit whose result still counts. Others have timed out.
	visiting    *visit
	outstanding int

	alone    *solo
	cause    error
	failedAt limit.Instant
}

// NewMember makes no contact with the store until there is a call to admit.
func NewMember(config Config) *Member {
	unixNow := instantOf(time.Now())
	return &Member{
		config: config, id: rand.Text()[:10], offset: unixNow.Sub(config.Now()),
		syncedAt: -never, dueAt: never, satisfied: true,
	}
}

// Check says whether the member has a permit for a request. A wait of
// limit.Forever means not before Wake.
func (m *Member) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	m.queued = demand.Backlog
	switch {
	case m.alone != nil && m.config.FailClosed && now > m.failedAt.Add(retryInterval):
		// The store may have come back since.
		m.visitBy(now, now)
		return limit.Hold{Wait: limit.Forever}, nil
	case m.alone != nil:
		m.visitBy(now, now.Add(retryInterval))
		if m.config.FailClosed {
			return limit.Hold{}, fmt.Errorf("the shared limit's store is unavailable: %w", m.cause)
		}
		return m.alone.check(now.Add(m.offset), demand), nil
	case m.permits == 0:
		if m.satisfied {
			m.visitBy(now, m.syncedAt.Add(shortestGap))
		}
		m.visitBy(now, now.Add(m.interval()))
		return limit.Hold{Wait: limit.Forever}, nil
	case now+1e-9 < m.nextAt:
		return limit.Hold{Wait: m.nextAt.Sub(now)}, nil
	}
	return limit.Hold{}, nil
}

// Spend uses the permit that Check has just found.
func (m *Member) Spend(now limit.Instant, demand limit.Demand) limit.Ticket {
	m.queued = max(0, m.queued-1)
	m.used++
	m.inFlight++
	if m.alone != nil {
		return m.alone.spend(now.Add(m.offset), demand)
	}
	m.permits--
	m.nextAt = max(m.nextAt, now.Add(-catchUp)).Add(m.spacing)
	return m.last.ticket
}

// Join takes on a request that left before it was known to belong to the scope.
// The fleet hears of it with its outcome.
func (m *Member) Join(_, leftAt limit.Instant, demand limit.Demand) limit.Ticket {
	return limit.Ticket{At: leftAt.Add(m.offset), Demand: demand, Joined: true}
}

// Observe feeds back the outcome of a request.
func (m *Member) Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	if !ticket.Joined {
		m.inFlight--
	}
	m.record(now, report{ticket: ticket, outcome: outcome})
}

func (m *Member) record(now limit.Instant, r report) {
	if m.alone != nil {
		r.feed(now.Add(m.offset), m.alone.ledger.Limits)
		return
	}
	m.reports = append(m.reports, r)
	if r.outcome.Result == limit.Refused {
		// The rest of the lease waits for the fleet's answer to this.
		m.nextAt = never
		m.visitBy(now, m.syncedAt.Add(m.interval()/4))
	}
	m.visitBy(now, now.Add(m.interval()))
}

// view is the member's latest copy of the fleet's models.
func (m *Member) view(now limit.Instant) *limit.Set {
	switch {
	case m.alone != nil:
		return m.alone.ledger.Limits
	case m.last.ledger != nil:
		return m.last.ledger.Limits
	}
	return limit.NewSet(now.Add(m.offset), &m.config.Limits)
}

// Status describes the whole fleet's limit.
func (m *Member) Status(now limit.Instant) limit.Status { return m.view(now).Status(now.Add(m.offset)) }

// Forecast supposes that the other members have as much left to do.
func (m *Member) Forecast(now limit.Instant, calls int) limit.Seconds {
	return m.view(now).Forecast(now.Add(m.offset), calls*m.members())
}

// BusyUntil is the time before which the member must not be forgotten.
func (m *Member) BusyUntil(now limit.Instant) limit.Instant {
	if m.alone != nil {
		return m.view(now).BusyUntil(now.Add(m.offset)).Add(-m.offset)
	}
	return 0
}

func (m *Member) members() int {
	if m.last.ledger == nil {
		return 1
	}
	return len(m.last.ledger.Members)
}
