package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

// storedLearner has the first release's fields, on which its members still run,
// and in Search all that was added.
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
	Excuses                 int          `json:",omitzero"`
	Search                  storedSearch `json:",omitzero"`
}

type storedSearch struct {
	Empty, Opened           storedTally    `json:",omitzero"`
	Measured, Lenient, Down bool           `json:",omitzero"`
	Feedback                limit.Seconds  `json:",omitzero"`
	Noise                   storedNoise    `json:",omitzero"`
	Run                     storedRun      `json:",omitzero"`
	Before                  storedBefore   `json:",omitzero"`
	Proof, Hit, Spare       float64        `json:",omitzero"`
	Closure                 *storedClosure `json:",omitzero"`
	Descent                 storedDescent  `json:",omitzero"`
	Round                   storedRound    `json:",omitzero"`
	Open                    storedOpenCap  `json:",omitzero"`
}

type storedTally struct {
	At           limit.Instant
	Sent, Passed float64
}

type storedProbe struct{ Estimate, Margin, Cycle, Progress float64 }

type storedBefore struct {
	Probe storedProbe
	Proof float64
	Empty storedTally
	Pace  float64
}

type storedDescent struct {
	From     storedTally
	Accepted float64
	Steps    int
}

type storedNoise struct{ Seen, Refused, Belief, Pending, Excess float64 }

type storedRun struct {
	From        storedTally
	Open, Count float64
	Call        uint64
	Last        float64
	LastAt      limit.Instant
	Length      float64
}

type storedClosure struct {
	Since, ProbeAt, Unanswered, Until, StatedAt limit.Instant
	Believed, Overloaded                        bool
}

type storedRound struct {
	Ending            limit.Ending
	Passed            float64
	Length, Shut, Gap limit.Seconds
	Pace              float64
}

type storedOpenCap struct {
	Cap, Peak, Lowest     float64
	Votes, Wrong          int
	Proven, Step          float64
	Misses                int
	Calm                  float64
	ChangedAt, RaiseAfter limit.Instant
}

func storeLearner(m *limit.Learner) *storedLearner {
	if m == nil {
		return nil
	}
	probe, former, run, before := m.Probe, m.Former, m.Run, m.Before
	return &storedLearner{
		storedPacer: storePacer(&m.Pacer),
		Estimate:    probe.Estimate, Margin: probe.Margin, Cycle: probe.Cycle, Accepted: probe.Progress,
		EpisodeAt: m.CutAt, LastSend: m.AdvancedAt, Cuts: m.Premature, Peak: former.Peak, Deepened: m.Deepened,
		Since: former.Since, Fresh: former.Fresh, Idle: former.Idle, Shut: former.Shut,
		Streak: former.Streak, PausedUntil: former.PausedUntil, Excuses: former.Excuses,
		Search: storedSearch{
			Empty: storedTally(m.Empty), Opened: storedTally(m.Opened),
			Measured: m.Measured, Lenient: m.Lenient, Down: m.Down, Feedback: m.Feedback,
			Noise:  storedNoise(m.Noise),
			Run:    storedRun{storedTally(run.From), run.Open, run.Count, run.Call, run.Last, run.LastAt, run.Length},
			Before: storedBefore{storedProbe(before.Probe), before.Proof, storedTally(before.Empty), before.Pace},
			Hit:    m.Hit, Spare: m.Spare, Proof: m.Proof, Closure: (*storedClosure)(m.Closure),
			Descent: storedDescent{storedTally(m.Descent.From), m.Descent.Accepted, m.Descent.Steps},
			Round:   storedRound(m.Round), Open: storedOpenCap(m.Open),
		},
	}
}

func (l *loader) learner(s *storedLearner) *limit.Learner {
	if s == nil {
		return nil
	}
	l.require(s.Estimate > 0 && s.Cycle > 0)
	search, run, before := s.Search, s.Search.Run, s.Search.Before
	return &limit.Learner{
		Pacer: l.pacer(s.storedPacer),
		Probe: limit.Probe{Estimate: s.Estimate, Margin: s.Margin, Cycle: s.Cycle, Progress: s.Accepted},
		CutAt: s.EpisodeAt, AdvancedAt: s.LastSend, Hit: search.Hit, Spare: search.Spare, Deepened: s.Deepened, Premature: s.Cuts,
		Former: limit.Former{
			Since: s.Since, Fresh: s.Fresh, Idle: s.Idle, Shut: s.Shut,
			Streak: s.Streak, Peak: s.Peak, PausedUntil: s.PausedUntil, Excuses: s.Excuses,
		},
		Empty: limit.Tally(search.Empty), Opened: limit.Tally(search.Opened),
		Measured: search.Measured, Lenient: search.Lenient, Down: search.Down, Feedback: search.Feedback,
		Noise: limit.Noise(search.Noise),
		Run: limit.Run{
			From: limit.Tally(run.From), Open: run.Open, Count: run.Count, Call: run.Call,
			Last: run.Last, LastAt: run.LastAt, Length: run.Length,
		},
		Before: limit.Before{Probe: limit.Probe(before.Probe), Proof: before.Proof, Empty: limit.Tally(before.Empty), Pace: before.Pace},
		Proof:  search.Proof, Closure: (*limit.Closure)(search.Closure),
		Descent: limit.Descent{From: limit.Tally(search.Descent.From), Accepted: search.Descent.Accepted, Steps: search.Descent.Steps},
		Round:   limit.Round(search.Round), Open: limit.OpenCap(search.Open),
	}
}
