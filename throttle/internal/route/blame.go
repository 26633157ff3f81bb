package route

import (
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// On a host that states no quota, refusals that fall on some routes and spare
// another hold those routes alone.
//
// Say that two refusals in a row fall on /users.list, while /chat.postMessage is
// also in use. The first gets a scope of its own, which takes what the host's
// had learned, and the second goes on freely. That is a trial: if the limit was
// the host's after all, the second route is refused at once. The two are then
// joined again, and each trial that fails puts the next off for longer.

const (
	// perSuspect is the refusals, on average, that each route of a trial needs.
	// Two are what it takes to show a scope shut.
	perSuspect = 2
	// firstRecess answers must follow a failed trial before the next, and four
	// times as many after each further one. After lastTrial, the limit is the host's.
	firstRecess, lastTrial = 8, 6
	// acquittal is the number of answers on other routes that make a trial final.
	// A host that has just refused has no more than a few to give.
	acquittal = 5
	// maxSuspects is the most routes that one trial sets apart.
	maxSuspects = 3
	// maxApart bounds the routes of one host that have scopes of their own.
	maxApart = 64
)

// routesInUse is the first few routes that a client has called, on any host.
type routesInUse [maxSuspects + 1]atomic.Uint64

func (r *routesInUse) add(route ID) (added bool) {
	for i := range r {
		// The load keeps calls on a known route from writing to shared memory.
		if r[i].Load() == 0 && r[i].CompareAndSwap(0, uint64(route)) {
			return true
		}
		if r[i].Load() == uint64(route) {
			break
		}
	}
	return false
}

// spare says whether some route in use is none of the suspects.
func (r *routesInUse) spare(suspects int) bool { return r[suspects].Load() != 0 }

// blame is where one host's refusals have fallen.
type blame struct {
	// latest is the routes of the latest refusals.
	latest []ID
	// failed counts the failed trials, and recess the answers still to come before another.
	failed, recess int
	// apart numbers the routes that have scopes of their own.
	apart map[ID]int
	named int
	// onTrial is those that may yet be joined again, the one with what was
	// learned first. answers counts the answers on the host's other routes since.
	onTrial []ID
	answers int
	// shut says that the latest call on trial was refused. Only then does an
	// answer elsewhere count, since a shared window reopens for all routes at once.
	shut bool
}

func (b *blame) partitionOf(req *http.Request) string {
	if len(b.apart) == 0 {
		return ""
	}
	return b.partitionName(Of(req))
}

func (b *blame) partitionName(route ID) string {
	if number, apart := b.apart[route]; apart {
		return "route-" + strconv.Itoa(number)
	}
	return ""
}

// Arrive notes a new request. One on a new route can start a trial, so that it
// does not wait out another route's pause.
func (t *Table) Arrive(root admit.Name, route ID) Change {
	if !t.routes.add(route) || !t.learned.Load() {
		return Change{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.servers[root]; s != nil && s.undivided() {
		return s.blame.try(root, &t.routes)
	}
	return Change{}
}

func (t *Table) assignBlame(s *server, root admit.Name, req *http.Request, outcome limit.Outcome) Change {
	b, refused := &s.blame, outcome.Result == limit.Refused || outcome.Overloaded
	if t.shared || !s.undivided() || !refused && b.onTrial == nil && b.recess == 0 {
		return Change{}
	}
	route := Of(req)
	switch _, apart := b.apart[route]; {
	case slices.Contains(b.onTrial, route):
		b.shut = refused
		return Change{}
	case apart, len(outcome.Readings) > 0, outcome.BindsScope, outcome.Ramped:
		return Change{}
	case !refused && b.recess > 0:
		b.recess--
		return b.try(root, &t.routes)
	case !refused && b.shut:
		if b.answers++; b.answers >= acquittal {
			b.onTrial = nil
		}
		return Change{}
	case !refused:
		return Change{}
	case b.onTrial != nil:
		return b.rejoin(root)
	}
	b.latest = append(b.latest[max(0, len(b.latest)+1-perSuspect*maxSuspects):], route)
	return b.try(root, &t.routes)
}

// suspects is the fewest routes that account for all of the latest refusals.
func (b *blame) suspects() []ID {
	for count := 1; count*perSuspect <= len(b.latest); count++ {
		routes := slices.Compact(slices.Sorted(slices.Values(b.latest[len(b.latest)-count*perSuspect:])))
		if len(routes) <= count {
			return routes
		}
	}
	return nil
}

// try sets apart the routes of the latest refusals, if they spare another.
func (b *blame) try(root admit.Name, inUse *routesInUse) Change {
	suspects := b.suspects()
	if b.recess > 0 || b.failed == lastTrial || suspects == nil || !inUse.spare(len(suspects)) || len(b.apart)+len(suspects) > maxApart {
		return Change{}
	}
	if b.apart == nil {
		b.apart = map[ID]int{}
	}
	for _, route := range suspects {
		b.named++
		b.apart[route] = b.named
	}
	b.onTrial, b.answers, b.latest, b.shut = suspects, 0, nil, true
	return Change{Reroute: true, From: root, To: b.scopeOf(root, suspects[0])}
}

func (b *blame) rejoin(root admit.Name) Change {
	change := Change{Reroute: true, From: b.scopeOf(root, b.onTrial[0]), To: root}
	for _, route := range b.onTrial {
		delete(b.apart, route)
	}
	b.onTrial, b.recess = nil, firstRecess<<(2*b.failed)
	b.failed++
	return change
}

func (b *blame) scopeOf(root admit.Name, route ID) admit.Name {
	root.Partition = b.partitionName(route)
	return root
}
