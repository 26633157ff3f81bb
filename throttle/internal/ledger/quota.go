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
	// A quota has one of these, or both.
	Bucket *storedBucket `json:",omitzero"`
	Window *storedWindow `json:",omitzero"`
}

func storeQuotas(quotas []*limit.Quota) (stored []storedQuota) {
	for _, q := range quotas {
		stored = append(stored, storedQuota{
			Name: q.Name, Limit: q.Limit, Balance: storeTokens(&q.Balance),
			SetAt: q.SetAt, Lowest: q.Lowest, LowestAt: q.LowestAt,
			Read: q.Read, Live: q.Live, Remaining: q.Remaining, Repeats: q.Repeats, Blind: q.Blind,
			Bucket: storeBucket(q.Bucket), Window: storeWindow(q.Window),
		})
	}
	return stored
}

func (l *loader) quotas(stored []storedQuota) (quotas []*limit.Quota) {
	for _, s := range stored {
		l.require(s.Bucket != nil || s.Window != nil)
		quotas = append(quotas, &limit.Quota{
			Name: s.Name, Limit: s.Limit, Balance: l.tokens(s.Balance),
			SetAt: s.SetAt, Lowest: s.Lowest, LowestAt: s.LowestAt,
			Read: s.Read, Live: s.Live, Remaining: s.Remaining, Repeats: s.Repeats, Blind: s.Blind,
			Bucket: l.bucket(s.Bucket), Window: l.window(s.Window),
		})
	}
	return quotas
}
