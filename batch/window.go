package batch

const (
	firstWindow = 16
	// maxHeldBytes bounds the bodies in progress, whatever their number.
	maxHeldBytes = 32 << 20
)

// window is how many items may be in progress. It finds rate times latency
// without measuring either, by keeping a short queue at the pacer. Only answers
// widen it, so a server that hangs strands few items.
type window struct {
	size, most   int
	items, bytes int
}

func newWindow(most int) window { return window{size: min(firstWindow, most), most: most} }

func (w *window) full() bool { return w.items >= w.size || w.bytes >= maxHeldBytes }

func (w *window) enter(bytes int) { w.items, w.bytes = w.items+1, w.bytes+bytes }
func (w *window) leave(bytes int) { w.items, w.bytes = w.items-1, w.bytes-bytes }

// answered adjusts the size, given how many items are waiting for a slot.
func (w *window) answered(queued int) {
	switch {
	case queued < 2+w.size/4 && 2*w.items >= w.size:
		w.size = min(w.size+1, w.most)
	case queued > 4+w.size/2:
		w.size--
	}
}
