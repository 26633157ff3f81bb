package ledger

import (
	"cmp"

	"github.com/evenpace-go/evenpace/internal/limit"
)

type storedWindow struct {
	Length            limit.Seconds
	ResetAt, ProbedAt limit.Instant
	Probing           bool
	Pad               limit.Seconds
	// Stepped tells the first release not to try a gradual refill.
	Stepped  bool
	Setbacks float64
	Unread   int
	Bypassed int `json:",omitzero"`

	// The first release drops the rest.
	Longest                             limit.Seconds `json:",omitzero"`
	DueAt, StatedEnd, RefusedAt, RoseAt limit.Instant `json:",omitzero"`
	Probes                              float64       `json:",omitzero"`
	Renewals                            int           `json:",omitzero"`
}

func storeWindow(w *limit.Window) *storedWindow {
	s := &storedWindow{
		Length: w.Length, ResetAt: w.ResetAt, ProbedAt: w.OpenedAt, Probing: w.Phase == limit.Probing, Pad: w.Pad,
		Stepped: w.Steady, Setbacks: w.Setbacks, Unread: w.Unread, Bypassed: w.Bypassed,
		DueAt: w.DueAt, StatedEnd: w.StatedEnd, RefusedAt: w.RefusedAt, RoseAt: w.RoseAt, Probes: w.Probes, Renewals: w.Renewals,
	}
	if w.Longest != w.Length {
		s.Longest = w.Longest
	}
	return s
}

func (*loader) window(s *storedWindow) limit.Window {
	w := limit.Window{
		Length: s.Length, Longest: cmp.Or(s.Longest, s.Length), ResetAt: s.ResetAt, OpenedAt: s.ProbedAt, Pad: s.Pad,
		Steady: s.Stepped, Setbacks: s.Setbacks, Unread: s.Unread, Bypassed: s.Bypassed,
		DueAt: s.DueAt, StatedEnd: s.StatedEnd, RefusedAt: s.RefusedAt, RoseAt: s.RoseAt, Probes: s.Probes, Renewals: s.Renewals,
	}
	if s.Probing {
		w.Phase = limit.Probing
	}
	return w
}
