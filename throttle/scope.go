package throttle

import (
	"container/list"
	"net/http"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/route"
	"github.com/evenpace-go/evenpace/throttle/internal/fleet"
	"github.com/evenpace-go/evenpace/throttle/internal/queue"
)

const (
	idleTime  = 600.0
	maxScopes = 10_000
	// unroutedRate paces the paths whose quota is unknown, and may be nearly spent.
	unroutedRate = 5
)

// limiter is a scope's models, held here or shared through a Store.
type limiter interface {
	Check(now limit.Instant, demand limit.Demand) (limit.Hold, error)
	Spend(now limit.Instant, demand limit.Demand) limit.Ticket
	Join(now, leftAt limit.Instant, demand limit.Demand) limit.Ticket
	Observe(now limit.Instant, ticket limit.Ticket, outcome limit.Outcome)
	Status(now limit.Instant) limit.Status
	Forecast(now limit.Instant, calls int) limit.Seconds
	BusyUntil(now limit.Instant) limit.Instant
}

type local struct{ *limit.Set }

func newLocal(now limit.Instant, config *limit.Config) local { return local{limit.NewSet(now, config)} }

func (l local) Check(now limit.Instant, demand limit.Demand) (limit.Hold, error) {
	return l.Set.Check(now, demand), nil
}

// origin is a host, or a name from Config.Scope.
type origin struct {
	name  string
	named bool
}

// family is the scopes of one origin.
type family struct {
	origin origin
	router route.Router
	scopes int
	// open counts requests against MaxInFlight, and blocked lists the scopes that wait on it.
	open    int
	blocked []*scope
	// divided says that the router has learned lanes from responses. strays
	// counts the requests still in flight in strayedFrom when it last did.
	divided     bool
	strays      int
	strayedFrom *scope
}

type scopeKey struct {
	origin origin
	lane   route.Lane
}

// scope is one limit and the calls that wait for it.
type scope struct {
	key        scopeKey
	name, host string
	family     *family
	limiter    limiter
	queue      queue.Queue[*waiter]
	timer      *time.Timer
	blocked    bool

	element *list.Element
	usedAt  limit.Instant

	inFlight, open int
	sent, refused  int64
	reportedRate   float64
}

func (t *Transport) originOf(req *http.Request) origin {
	if t.config.Scope != nil {
		if name := t.config.Scope(req); name != "" {
			return origin{route.Hash(name), true}
		}
	}
	return origin{name: strings.ToLower(req.URL.Host)}
}

func (t *Transport) familyOf(o origin) *family {
	f := t.families[o]
	if f == nil {
		o.name = strings.Clone(o.name)
		f = &family{origin: o, router: route.Router{Owned: o.named}}
		t.families[o] = f
	}
	return f
}

// scopeFor finds or makes the request's scope, and marks it as used.
func (t *Transport) scopeFor(now limit.Instant, f *family, req *http.Request) *scope {
	key := scopeKey{f.origin, f.router.Lane(req)}
	s := t.scopes[key]
	if s == nil {
		key.lane.Owner = strings.Clone(key.lane.Owner)
		s = &scope{key: key, name: key.String(), host: strings.Clone(req.URL.Host), family: f}
		s.limiter = t.newLimiter(now, s)
		s.reportedRate = s.limiter.Status(now).Rate
		s.element = t.recent.PushFront(s)
		t.scopes[key] = s
		f.scopes++
	}
	s.usedAt = now
	t.recent.MoveToFront(s.element)
	return s
}

func (k scopeKey) String() string {
	name := k.origin.name
	if k.lane.Owner != "" {
		name += "/" + k.lane.Owner
	}
	if k.lane.Partition != "" {
		name += "#" + k.lane.Partition
	}
	return name
}

func (t *Transport) newLimiter(now limit.Instant, s *scope) limiter {
	limits := &t.limits
	if s.key.lane.Partition == route.Unrouted {
		cautious := t.limits
		if cautious.MaxRate == 0 || cautious.MaxRate > unroutedRate {
			cautious.MaxRate = unroutedRate
		}
		limits = &cautious
	}
	if t.config.Store == nil {
		return newLocal(now, limits)
	}
	return fleet.NewMember(fleet.Config{
		Store: t.config.Store, Key: s.name, Limits: *limits, Size: t.config.FleetSize, FailClosed: t.config.FailClosed,
		Lock: &t.mu, Now: t.now,
		Wake: func() { t.dispatch(t.now(), s) },
		Changed: func(err error) {
			if t.config.OnStoreChange != nil {
				t.config.OnStoreChange(StoreChange{Scope: s.name, Host: s.host, Err: err})
			}
		},
	})
}

// evict looks at a few of the least recently used scopes on every call, which
// removes them faster than calls can make them.
func (t *Transport) evict(now limit.Instant) {
	for range 3 {
		oldest := t.recent.Back()
		if oldest == nil {
			return
		}
		s, crowded := oldest.Value.(*scope), len(t.scopes) >= maxScopes
		if !crowded && now < s.usedAt+idleTime {
			return
		}
		if s.queue.Len() > 0 || s.inFlight > 0 || s.open > 0 || !crowded && now < s.limiter.BusyUntil(now) {
			s.usedAt = now
			t.recent.MoveToFront(oldest)
			continue
		}
		t.recent.Remove(oldest)
		delete(t.scopes, s.key)
		if s.family.scopes--; s.family.scopes == 0 {
			delete(t.families, s.key.origin)
		}
	}
}
