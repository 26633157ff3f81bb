package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedKnown struct {
	storedPacer
	Cushioned bool
}

func storeKnown(k *limit.KnownRate) *storedKnown {
	if k == nil {
		return nil
	}
	return &storedKnown{storedPacer: storePacer(&k.Pacer), Cushioned: k.Cushioned}
}

func (l *loader) known(s *storedKnown) *limit.KnownRate {
	if s == nil {
		return nil
	}
	return &limit.KnownRate{Pacer: l.pacer(s.storedPacer), Cushioned: s.Cushioned}
}
