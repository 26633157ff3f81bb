package throttle

import (
	"sync"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
	"github.com/evenpace-go/evenpace/throttle/internal/fleet"
)

// share makes the limiter of a scope that is kept in the Store.
func (t *Transport) share(name, host string, limits *limit.Config, wake func()) admit.Limiter {
	shared := &lockedMember{}
	shared.member = fleet.NewMember(fleet.Config{
		Store: t.config.Store, Key: name, Limits: *limits, Size: t.config.FleetSize, FailClosed: t.config.FailClosed,
		Lock: &shared.mu, Now: t.gate.Now, Wake: func() { go wake() },
		Changed: func(err error) {
			if t.config.OnStoreChange != nil {
				t.config.OnStoreChange(StoreChange{Scope: name, Host: host, Err: err})
			}
		},
	})
	return shared
}

// lockedMember holds a member's lock around each call.
type lockedMember struct {
	mu     sync.Mutex
	member *fleet.Member
}

func (l *lockedMember) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.Check(now, demand)
}

func (l *lockedMember) Spend(now limit.Instant, demand limit.Demand) limit.Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.Spend(now, demand)
}

func (l *lockedMember) Join(now, leftAt limit.Instant, demand limit.Demand) limit.Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.Join(now, leftAt, demand)
}

func (l *lockedMember) Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.member.Observe(now, ticket, outcome)
}

func (l *lockedMember) Status(now limit.Instant) limit.Status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.Status(now)
}

func (l *lockedMember) Forecast(now limit.Instant, calls int) limit.Seconds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.Forecast(now, calls)
}

func (l *lockedMember) BusyUntil(now limit.Instant) limit.Instant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.member.BusyUntil(now)
}
