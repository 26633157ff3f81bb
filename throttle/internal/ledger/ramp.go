package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedRamp struct {
	storedPacer
	NextStep      limit.Instant
	Used, Refused float64
	Failed        float64 `json:",omitzero"`
	Daring        float64
	Steady        limit.Seconds
	Earned        float64
	Flowing       bool
	EpisodeAt     limit.Instant
	TrimFloor     float64
}

func storeRamp(r *limit.Ramp) *storedRamp {
	if r == nil {
		return nil
	}
	return &storedRamp{
		storedPacer: storePacer(&r.Pacer),
		NextStep:    r.NextStep, Used: r.Used, Refused: r.Refused, Failed: r.Failed, Daring: r.GrowthShare,
		Steady: r.Steady, Earned: r.Earned, Flowing: r.Flowing, EpisodeAt: r.EpisodeAt, TrimFloor: r.TrimFloor,
	}
}

func (l *loader) ramp(s *storedRamp) *limit.Ramp {
	if s == nil {
		return nil
	}
	return &limit.Ramp{
		Pacer:    l.pacer(s.storedPacer),
		NextStep: s.NextStep, Used: s.Used, Refused: s.Refused, Failed: s.Failed, GrowthShare: s.Daring,
		Steady: s.Steady, Earned: s.Earned, Flowing: s.Flowing, EpisodeAt: s.EpisodeAt, TrimFloor: s.TrimFloor,
	}
}
