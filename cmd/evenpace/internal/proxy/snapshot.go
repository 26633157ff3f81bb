package proxy

import (
	"math"
	"time"

	"github.com/evenpace-go/evenpace/client"
)

// snapshot has names of its own, so that none changes with the library's.
type snapshot struct {
	Calls         int64           `json:"calls"`
	MemoryBytes   int64           `json:"memory_bytes"`
	DiskBytes     int64           `json:"disk_bytes"`
	TurnedAway    int64           `json:"turned_away"`
	Sent          int64           `json:"sent"`
	Refused       int64           `json:"refused"`
	Failed        int64           `json:"failed"`
	Retried       int64           `json:"retried"`
	WaitedSeconds float64         `json:"waited_seconds"`
	Scopes        []scopeSnapshot `json:"scopes"`
}

type scopeSnapshot struct {
	Scope        string          `json:"scope"`
	Rate         *float64        `json:"rate"`
	Limit        *float64        `json:"limit"`
	Others       float64         `json:"others"`
	Balance      *float64        `json:"balance"`
	Queued       int             `json:"queued"`
	InFlight     int             `json:"in_flight"`
	Sent         int64           `json:"sent"`
	Refused      int64           `json:"refused"`
	HeldBy       string          `json:"held_by,omitzero"`
	HeldUntil    time.Time       `json:"held_until,omitzero"`
	QueueSeconds float64         `json:"queue_seconds"`
	Quotas       []quotaSnapshot `json:"quotas,omitzero"`
}

type quotaSnapshot struct {
	Name      string   `json:"name"`
	Unit      string   `json:"unit"`
	Limit     *float64 `json:"limit"`
	Remaining *float64 `json:"remaining"`
}

func snapshotOf(p *Proxy, pacer client.Snapshot) snapshot {
	used := p.queue.used()
	s := snapshot{
		Calls: used.Calls, MemoryBytes: used.Memory, DiskBytes: used.Disk, TurnedAway: p.turnedAway.Load(),
		Sent: pacer.Sent, Refused: pacer.Refused, Failed: pacer.Failed, Retried: pacer.Retried,
		WaitedSeconds: pacer.Waited.Seconds(), Scopes: []scopeSnapshot{},
	}
	for _, state := range pacer.Scopes {
		var quotas []quotaSnapshot
		for _, quota := range state.Quotas {
			quotas = append(quotas, quotaSnapshot{quota.Name, quota.Unit, known(quota.Limit), known(max(0, quota.Remaining))})
		}
		s.Scopes = append(s.Scopes, scopeSnapshot{
			Scope: state.Scope, Rate: known(state.Rate), Limit: known(state.Limit), Others: state.Others, Balance: known(state.Balance),
			Queued: state.Queued, InFlight: state.InFlight, Sent: state.Sent, Refused: state.Refused,
			HeldBy: state.HeldBy, HeldUntil: state.HeldUntil, QueueSeconds: state.QueueTime.Seconds(), Quotas: quotas,
		})
	}
	return s
}

// known is nil for the figures that mean "none": -1, and the infinity that JSON cannot hold.
func known(figure float64) *float64 {
	if figure >= 0 && !math.IsInf(figure, 1) {
		return &figure
	}
	return nil
}
