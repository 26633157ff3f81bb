package ledger

import "github.com/evenpace-go/evenpace/internal/limit"

// maxStoredQuotas is the most that the first release takes for undamaged.
const maxStoredQuotas = 8

type storedSet struct {
	Ramp    *storedRamp    `json:",omitzero"`
	Known   *storedKnown   `json:",omitzero"`
	Ceiling *storedPacer   `json:",omitzero"`
	Learner *storedLearner `json:",omitzero"`
	Quotas  []storedQuota  `json:",omitempty"`
	// Costs are apart from Quotas, since the first release would count them in requests.
	Costs []storedCost `json:",omitempty"`

	Published *storedPublished `json:",omitzero"`

	Traffic     storedTraffic
	PausedUntil limit.Instant
	Tested      bool
	Recent      float64
	RecentAt    limit.Instant
	Flow        storedFlow `json:",omitzero"`
}

type storedFlow struct {
	Sent, Missed float64
	Spell        storedTally
	Trip         limit.Seconds
	Quickest     limit.Seconds `json:",omitzero"`
	Heard        bool
}

type storedTraffic struct {
	InFlight, Settled, Doubtful, Unread float64
	FastestTrip                         limit.Seconds
}

func storeSet(s *limit.Set) *storedSet {
	return &storedSet{
		Ramp: storeRamp(s.Ramp), Known: storeKnown(s.Known), Ceiling: storeCeiling(s.Ceiling),
		Learner: storeLearner(s.Learner), Quotas: storeQuotas(s.Quotas), Costs: storeCosts(s.Costs),
		Published:   storePublished(s.Published),
		Traffic:     storedTraffic(s.Traffic),
		PausedUntil: s.PausedUntil, Tested: s.Tested, Recent: s.Flow.Recent, RecentAt: s.Flow.LastSend,
		Flow: storedFlow{s.Flow.Sent, s.Flow.Missed, storedTally(s.Flow.Spell), s.Flow.Trip, s.Flow.Quickest, s.Flow.Heard},
	}
}

func (l *loader) set(s *storedSet) *limit.Set {
	l.require(len(s.Quotas) <= maxStoredQuotas)
	return &limit.Set{
		Ramp: l.ramp(s.Ramp), Known: l.known(s.Known), Ceiling: l.ceiling(s.Ceiling),
		Learner: l.learner(s.Learner), Quotas: l.quotas(s.Quotas), Costs: l.costs(s.Costs),
		Published:   l.published(s.Published),
		Traffic:     limit.Traffic(s.Traffic),
		PausedUntil: s.PausedUntil, Tested: s.Tested,
		Flow: limit.Flow{
			Sent: s.Flow.Sent, Missed: s.Flow.Missed, Spell: limit.Tally(s.Flow.Spell),
			Recent: s.Recent, LastSend: s.RecentAt, Trip: s.Flow.Trip, Quickest: s.Flow.Quickest, Heard: s.Flow.Heard,
		},
	}
}
