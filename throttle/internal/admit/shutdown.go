package admit

import (
	"cmp"
	"context"
	"sync"

	"github.com/evenpace-go/evenpace/internal/call"
)

// leaver is a Limiter with something to give back to a store.
type leaver interface{ Leave(context.Context) error }

// Open returns a context that ends when Shutdown begins.
func (g *Gate) Open() context.Context { return g.open }

// Shutdown ends the waiting attempts and all later ones. Once those in flight
// have been reported, each shared limiter leaves its fleet.
func (g *Gate) Shutdown(ctx context.Context) error {
	select {
	case <-g.shut():
	case <-ctx.Done():
		return ctx.Err()
	}
	leavers := g.leavers()
	errs := make([]error, len(leavers))
	var leaving sync.WaitGroup
	for i, l := range leavers {
		leaving.Go(func() { errs[i] = l.Leave(ctx) })
	}
	leaving.Wait()
	return cmp.Or(errs...)
}

// shut returns a channel that is closed when no attempt is left.
func (g *Gate) shut() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.drained != nil {
		return g.drained
	}
	g.endOpen()
	if g.drained = make(chan struct{}); g.latest == nil {
		close(g.drained)
	}
	for a, now := g.latest, g.Now(); a != nil; {
		earlier := a.earlier
		if a.phase == waiting {
			g.dequeue(a)
			g.decide(now, a, call.ErrShutDown)
		}
		a = earlier
	}
	return g.drained
}

func (g *Gate) leavers() (leavers []leaver) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for e := g.recent.Front(); e != nil; e = e.Next() {
		if l, shared := e.Value.(*scope).limiter.(leaver); shared {
			leavers = append(leavers, l)
		}
	}
	return leavers
}
