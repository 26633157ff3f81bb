package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

type storedLearner struct {
	storedPacer
	Estimate, Margin, Cycle float64
	Since                   limit.Instant
	Accepted, Fresh         float64
	Idle, Shut              limit.Seconds
	EpisodeAt, LastSend     limit.Instant
	Streak                  int
	PausedUntil             limit.Instant
	Cuts                    int
	Peak                    float64
	Deepened                int
	Excuses                 int `json:",omitzero"`
}

func storeLearner(m *limit.Learner) *storedLearner {
	if m == nil {
		return nil
	}
	return &storedLearner{
		storedPacer: storePacer(&m.Pacer),
		Estimate:    m.Estimate, Margin: m.Margin, Cycle: m.Cycle, Since: m.Since, Accepted: m.Accepted, Fresh: m.Fresh,
		Idle: m.Idle, Shut: m.Shut, EpisodeAt: m.EpisodeAt, LastSend: m.LastSend, Streak: m.Streak,
		PausedUntil: m.PausedUntil, Cuts: m.Cuts, Peak: m.Peak, Deepened: m.Deepened, Excuses: m.Excuses,
	}
}

func (l *loader) learner(s *storedLearner) *limit.Learner {
	if s == nil {
		return nil
	}
	return &limit.Learner{
		Pacer:    l.pacer(s.storedPacer),
		Estimate: s.Estimate, Margin: s.Margin, Cycle: s.Cycle, Since: s.Since, Accepted: s.Accepted, Fresh: s.Fresh,
		Idle: s.Idle, Shut: s.Shut, EpisodeAt: s.EpisodeAt, LastSend: s.LastSend, Streak: s.Streak,
		PausedUntil: s.PausedUntil, Cuts: s.Cuts, Peak: s.Peak, Deepened: s.Deepened, Excuses: s.Excuses,
	}
}
