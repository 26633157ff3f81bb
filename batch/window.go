package batch

import "cmp"

const (
	defaultConcurrency = 512
	firstWindow        = 16
	// firstPackWindow is smaller, because one unanswered pack strands many items.
	firstPackWindow = 4
	// mostInDoubt is how many items a crash may leave to be looked up, by default.
	mostInDoubt = 2000
	// maxHeldBytes bounds the items in progress, whatever their number.
	maxHeldBytes = 32 << 20
)

// window is how many requests may be in progress. It finds rate times latency
// without measuring either, by keeping a short queue at the pacer. Only answers
// widen it, so a server that hangs strands few items.
type window struct {
	size, most      int
	requests, bytes int
}

// repeatHarms says whether an item whose answer is lost must be looked up by hand.
func (j *Job) repeatHarms() bool { return !j.harmless(j.config.Method) && !j.paced.KeysHonored() }

func newWindow(c Config, repeatHarms bool) window {
	size, most := firstWindow, defaultConcurrency
	if c.Pack != nil {
		size = max(firstPackWindow, firstWindow/c.Pack.Items)
		if repeatHarms {
			most = min(most, max(firstPackWindow, mostInDoubt/c.Pack.Items))
		}
	}
	most = cmp.Or(c.MaxConcurrency, most)
	return window{size: min(size, most), most: most}
}

func (w *window) full() bool { return w.requests >= w.size || w.bytes >= maxHeldBytes }

func (w *window) enter(bytes int) { w.requests, w.bytes = w.requests+1, w.bytes+bytes }
func (w *window) leave(bytes int) { w.requests, w.bytes = w.requests-1, w.bytes-bytes }

// shrink lets one request go at a time, until answers widen the window again.
func (w *window) shrink() { w.size = 1 }

// answered adjusts the size, given how many requests are waiting for a slot.
func (w *window) answered(queued int) {
	switch {
	case queued < 2+w.size/4 && 2*w.requests >= w.size:
		w.size = min(w.size+1, w.most)
	case queued > 4+w.size/2:
		w.size--
	}
}
