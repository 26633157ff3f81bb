package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedQuota struct {
	Name       string
	Limit      float64
	Balance    storedTokens
	SetAt      limit.Instant
	Lowest     float64
	LowestAt   limit.Instant
	Read, Live bool
	Remaining  float64
	Repeats    int
	Blind      float64
	// A fixed window has no Bucket, and a quota that states no reset no Window.
	Bucket *storedBucket `json:",omitzero"`
	Window *storedWindow `json:",omitzero"`

	// The first release drops these, and takes a sliding window for a bucket.
	Sliding, Doubting bool          `json:",omitzero"`
	Sent              []storedTotal `json:",omitempty"`
}

func storeQuotas(quotas []*limit.Quota) (stored []storedQuota) {
	for _, q := range quotas {
		s := storedQuota{
			Name: q.Name, Limit: q.Limit, Balance: storeTokens(&q.Balance),
			SetAt: q.SetAt, Lowest: q.Lowest, LowestAt: q.LowestAt,
			Read: q.Standing >= limit.Stated, Live: q.Standing == limit.Live, Remaining: q.Remaining, Repeats: q.Repeats, Blind: q.Blind,
			Sliding: q.Renewal == limit.Sliding, Doubting: q.Doubting, Sent: storeSpending(q.Sent),
		}
		if q.Renewal != limit.AtReset {
			s.Bucket = storeBucket(&q.Bucket)
		}
		if q.Renewal != limit.Gradually || q.Window != (limit.Window{}) {
			s.Window = storeWindow(&q.Window)
		}
		stored = append(stored, s)
	}
	return stored
}

func (l *loader) quotas(stored []storedQuota) (quotas []*limit.Quota) {
	for _, s := range stored {
		l.require(s.Bucket != nil || s.Window != nil)
		q := &limit.Quota{
			Name: s.Name, Limit: s.Limit, Renewal: s.renewal(), Standing: s.standing(), Balance: l.tokens(s.Balance),
			SetAt: s.SetAt, Lowest: s.Lowest, LowestAt: s.LowestAt,
			Remaining: s.Remaining, Repeats: s.Repeats, Blind: s.Blind, Doubting: s.Doubting, Sent: l.spending(s.Sent),
		}
		if s.Bucket != nil {
			q.Bucket = l.bucket(s.Bucket)
		}
		if s.Window != nil {
			q.Window = l.window(s.Window)
		}
		quotas = append(quotas, q)
	}
	return quotas
}

func (s *storedQuota) renewal() limit.Renewal {
	switch {
	case s.Bucket == nil:
		return limit.AtReset
	case s.Sliding && s.Window != nil:
		return limit.Sliding
	}
	return limit.Gradually
}

func (s *storedQuota) standing() limit.Standing {
	switch {
	case s.Live:
		return limit.Live
	case s.Read:
		return limit.Stated
	}
	return limit.Assumed
}
