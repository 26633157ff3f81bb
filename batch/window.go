package batch

import "cmp"

const (
	defaultConcurrency = 512
	firstWindow        = 16
	// firstPackWindow is smaller, because one unanswered pack strands many items.
	firstPackWindow = 4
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

func newWindow(c Config) window {
	size := firstWindow
	if c.Pack != nil {
		size = max(firstPackWindow, firstWindow/c.Pack.Items)
	}
	most := cmp.Or(c.MaxConcurrency, defaultConcurrency)
	return window{size: min(size, most), most: most}
}

func (w *window) full() bool { return w.requests >= w.size || w.bytes >= maxHeldBytes }

func (w *window) enter(bytes int) { w.requests, w.bytes = w.requests+1, w.bytes+bytes }
func (w *window) leave(bytes int) { w.requests, w.bytes = w.requests-1, w.bytes-bytes }

// answered adjusts the size, given how many requests are waiting for a slot.
func (w *window) answered(queued int) {
	switch {
	case queued < 2+w.size/4 && 2*w.requests >= w.size:
		w.size = min(w.size+1, w.most)
	case queued > 4+w.size/2:
		w.size--
	}
}
