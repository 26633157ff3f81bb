package proxy

import (
	"context"
	"os"
	"runtime/debug"
	"time"
)

const (
	// crowded is about 60 MB of waiting calls, most of it net/http's buffers and stacks.
	crowded = 2000
	// The garbage allowed between collections, as a percentage of what is live. 100 is Go's default.
	roomyGC, crowdedGC = 100, 10
)

// trimGarbage collects more often while the queue is long, or garbage would
// double its cost. With a short queue that would only slow the calls down.
func (p *Proxy) trimGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for current := roomyGC; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		wanted := roomyGC
		if p.queue.used().Calls > crowded {
			wanted = crowdedGC
		}
		if wanted != current {
			current = wanted
			debug.SetGCPercent(wanted)
		}
	}
}
