// Package fleet lets processes share one scope's limit through a store. The
// store holds the limit's models; each member visits it a few times a second,
// reports its outcomes, and leaves with a short lease of permits.
package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/learn"
	"github.com/evenpace-go/evenpace/internal/limit/set"
	"github.com/evenpace-go/evenpace/throttle/internal/ledger"
)

// Store is throttle.Store.
type Store interface {
	Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error
}

// Config describes one member. Wake and Changed are called outside its lock.
type Config struct {
	Store  Store
	Key    string
	Limits limit.Config
	// Size is the number of processes, or zero to go by those seen.
	Size       int
	FailClosed bool

	// Now is the clock that the caller passes in. It takes no lock.
	Now func() limit.Instant
	// Wake says that Check may have a new answer.
	Wake func()
	// Changed reports the loss of the store or, with nil, its return.
	Changed func(error)
}

// byStore is the cause of a wait that is only for the next lease.
const byStore limit.Cause = "shared limit"

var never = limit.Instant(math.Inf(1))

func instantOf(t time.Time) limit.Instant { return limit.Instant(t.UnixMicro()) / 1e6 }

// Member is one process's part in one scope. It is safe for concurrent use.
type Member struct {
	config Config
	id     string
	// firstCall keeps the numbers of its calls apart from other members'.
	firstCall uint64

	mu sync.Mutex
	// own keeps this process within its own options, whatever the store says.
	own *set.Set
	// view is the ledger as of the last visit, plus this member's outcomes since.
	view *ledger.Ledger
	// stored is that ledger as it was written, and notes the evidence that went with it.
	stored []byte
	notes  learn.Notes
	// offset turns the local clock into the ledger's.
	offset   limit.Seconds
	syncedAt limit.Instant
	// visitTime is about how long a visit takes when nobody interferes.
	visitTime limit.Seconds

	lease    lease
	need     need
	inFlight int
	reports  []report
	// answered says that it has had a response that could name narrower scopes. A stray refusal names none.
	answered bool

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
	now, unixNow := config.Now(), instantOf(time.Now())
	m := &Member{
		config: config,
		id:     rand.Text()[:10], firstCall: mathrand.Uint64N(1 << 52),
		offset: unixNow.Sub(now), syncedAt: -never, dueAt: never,
	}
	m.own, m.view = ownOptions(now, config.Limits), ledger.New(unixNow, &m.config.Limits)
	return m
}

// Check says whether the member has a permit for a request. A wait of
// limit.Forever means not before Wake.
func (m *Member) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var hold limit.Hold
	switch {
	case m.alone == nil:
		hold = m.checkLease(now, demand)
	case !m.config.FailClosed:
		m.visitBy(now, now.Add(retryInterval))
		hold = m.localHold(m.alone.check(now.Add(m.offset), demand))
	case now > m.failedAt.Add(retryInterval):
		// The store may have come back since.
		m.visitBy(now, now)
		hold = limit.Hold{Wait: limit.Forever, Cause: byStore}
	default:
		m.visitBy(now, now.Add(retryInterval))
		return hold, fmt.Errorf("the shared limit's store is unavailable: %w", m.cause)
	}
	if hold == (limit.Hold{}) {
		hold = m.own.Check(now, demand)
	}
	m.need.ask(demand, hold != limit.Hold{})
	return hold, nil
}

// localHold moves a hold from the ledger's clock to the caller's.
func (m *Member) localHold(hold limit.Hold) limit.Hold {
	if hold.Reopens > 0 {
		hold.Reopens = hold.Reopens.Add(-m.offset)
	}
	return hold
}

// Spend uses the permit that Check has just found.
func (m *Member) Spend(now limit.Instant, demand limit.Demand) limit.Ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.need.spend(demand)
	m.inFlight++
	m.own.Spend(now, demand)
	if demand.Call != 0 {
		demand.Call += m.firstCall
	}
	if m.alone != nil {
		return m.alone.spend(now.Add(m.offset), demand)
	}
	return m.spendLease(now, demand)
}

// Join takes on a request that left before it was known to belong to the scope.
// It counts as open from the next visit, and is charged with its outcome.
func (m *Member) Join(now, leftAt limit.Instant, demand limit.Demand) limit.Ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight++
	m.visitBy(now, m.syncedAt.Add(shortestGap*m.interval()))
	return limit.Ticket{At: leftAt.Add(m.offset), Demand: demand, Joined: true}
}

// Observe feeds back the outcome of a request.
func (m *Member) Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight--
	m.answered = m.answered || outcome.Succeeded || outcome.Divided
	r := report{ticket: ticket, outcome: outcome}
	if m.alone == nil || m.visiting != nil {
		m.reports = append(m.reports, r)
	}
	if m.alone != nil {
		r.feed(now.Add(m.offset), m.view.Limits)
		return
	}
	m.hear(now, r)
}

// Status describes the whole fleet's limit.
func (m *Member) Status(now limit.Instant) limit.Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.view.Limits.Status(now.Add(m.offset))
	status.Rate = min(status.Rate, m.own.Status(now).Rate)
	return status
}

// BusyUntil is the time before which the member must not be forgotten.
func (m *Member) BusyUntil(now limit.Instant) limit.Instant {
	m.mu.Lock()
	defer m.mu.Unlock()
	until := m.own.BusyUntil(now)
	if m.alone != nil {
		until = max(until, m.view.Limits.BusyUntil(now.Add(m.offset)).Add(-m.offset))
	}
	return until
}

func (m *Member) members() int { return max(1, len(m.view.Members)) }

// rate is the whole fleet's.
func (m *Member) rate(now limit.Instant) float64 { return m.view.Limits.Status(now.Add(m.offset)).Rate }
