package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedWindow struct {
	Length            limit.Seconds
	ResetAt, ProbedAt limit.Instant
	Probing           bool
	Pad               limit.Seconds
	Stepped           bool
	Setbacks          float64
	Unread            int
	Bypassed          int `json:",omitzero"`
}

func storeWindow(w *limit.Window) *storedWindow {
	if w == nil {
		return nil
	}
	return &storedWindow{
		Length: w.Length, ResetAt: w.ResetAt, ProbedAt: w.ProbedAt, Probing: w.Probing, Pad: w.Pad,
		Stepped: w.Stepped, Setbacks: w.Setbacks, Unread: w.Unread, Bypassed: w.Bypassed,
	}
}

func (*loader) window(s *storedWindow) *limit.Window {
	if s == nil {
		return nil
	}
	return &limit.Window{
		Length: s.Length, ResetAt: s.ResetAt, ProbedAt: s.ProbedAt, Probing: s.Probing, Pad: s.Pad,
		Stepped: s.Stepped, Setbacks: s.Setbacks, Unread: s.Unread, Bypassed: s.Bypassed,
	}
}
