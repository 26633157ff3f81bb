package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedBucket struct {
	Marks                []storedMark
	Proven, Slowest      float64
	Guessed              bool
	Gap                  float64 `json:",omitzero"`
	Trickle              storedTokens
	RefusedAt, LoweredAt limit.Instant
}

type storedMark struct {
	Early, Late         limit.Instant
	Low, High, Doubtful float64
	Spilled             bool
}

func storeBucket(b *limit.Bucket) *storedBucket {
	s := &storedBucket{
		Proven: b.Proven, Slowest: b.Slowest, Guessed: b.Guessed, Gap: b.Gap,
		Trickle: storeTokens(&b.Trickle), RefusedAt: b.RefusedAt, LoweredAt: b.LoweredAt,
	}
	for _, mark := range b.Marks {
		s.Marks = append(s.Marks, storedMark(mark))
	}
	return s
}

func (l *loader) bucket(s *storedBucket) limit.Bucket {
	b := limit.Bucket{
		Proven: s.Proven, Slowest: s.Slowest, Guessed: s.Guessed, Gap: s.Gap,
		Trickle: l.tokens(s.Trickle), RefusedAt: s.RefusedAt, LoweredAt: s.LoweredAt,
	}
	for _, mark := range s.Marks {
		b.Marks = append(b.Marks, limit.Mark(mark))
	}
	return b
}
