package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedPublished struct {
	Sent        []storedBatch `json:",omitempty"`
	Answered    bool          `json:",omitzero"`
	FastestTrip limit.Seconds `json:",omitzero"`
}

type storedBatch struct {
	FreeAt limit.Instant
	Count  float64
}

func storePublished(p *limit.Published) *storedPublished {
	if p == nil {
		return nil
	}
	stored := &storedPublished{Answered: p.Answered, FastestTrip: p.FastestTrip}
	for _, batch := range p.Sent {
		stored.Sent = append(stored.Sent, storedBatch(batch))
	}
	return stored
}

func (l *loader) published(s *storedPublished) *limit.Published {
	if s == nil {
		return nil
	}
	loaded := &limit.Published{Answered: s.Answered, FastestTrip: s.FastestTrip}
	for _, batch := range s.Sent {
		l.require(batch.Count > 0)
		loaded.Sent = append(loaded.Sent, limit.SentBatch(batch))
	}
	return loaded
}
