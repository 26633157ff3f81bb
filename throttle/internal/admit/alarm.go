package admit

import (
	"time"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// One timer serves all the scopes, so that those due at the same instant are
// served in an order that can be replayed. A scope's rank is when it is due.

// wakeIn replaces a scope's alarm. A wait of limit.Forever leaves it with none.
func (g *Gate) wakeIn(s *scope, wait limit.Seconds) {
	if s.alarmed {
		g.alarms.remove(s)
	}
	if s.alarmed = wait != limit.Forever; s.alarmed {
		s.order = uint64(time.Since(g.started) + wait.Duration())
		g.alarms.add(s)
	}
	g.setTimer()
}

func (g *Gate) setTimer() {
	if len(g.alarms) == 0 {
		if g.timer != nil {
			g.timer.Stop()
		}
		return
	}
	if wait := time.Duration(g.alarms[0].order) - time.Since(g.started); g.timer == nil {
		g.timer = time.AfterFunc(wait, g.ring)
	} else {
		g.timer.Reset(wait)
	}
}

func (g *Gate) ring() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for due := uint64(time.Since(g.started)); len(g.alarms) > 0 && g.alarms[0].order <= due; {
		// Serving a scope always replaces its alarm.
		g.dispatch(g.Now(), g.alarms[0])
	}
}

func (g *Gate) wake(s *scope) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.dispatch(g.Now(), s)
}
