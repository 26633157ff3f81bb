// Package ledger is the format in which a store holds one scope's state.
//
// Format 2 is the JSON of a Ledger: its exported fields, and those of the models
// in its Limits. Times are seconds on the store's clock. It holds what the fleet
// has concluded, and the counts of its traffic that no one member sees whole.
// The evidence that a member gathers for itself is in learn.Notes, and is not stored.
//
// A stored field is never renamed or given another meaning. Such a change needs
// a new version and a migration, like that in format1.go.
package ledger

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/limit/cost"
	"github.com/evenpace-go/evenpace/internal/limit/quota"
	"github.com/evenpace-go/evenpace/internal/limit/set"
	"github.com/evenpace-go/evenpace/internal/limit/stated"
)

const version = 2

// Ledger is what the store holds for one scope.
type Ledger struct {
	Version int
	// Clock is the time of the last update. It is the store's time plus Skew,
	// which keeps it from running backwards when another node takes over.
	Clock limit.Instant
	Skew  limit.Seconds `json:",omitzero"`
	// Born tells this ledger from one that was started after it was lost.
	Born limit.Instant
	// RebuiltAt is when the fleet came back from an outage, and Rejoined the
	// sum of the ramp's shares that members have brought back since.
	RebuiltAt limit.Instant `json:",omitzero"`
	Rejoined  float64       `json:",omitzero"`
	Members   map[string]Seat
	Claims    Claims `json:",omitzero"`
	// Urgent and Normal are the calls that lower priorities leave room for.
	Urgent, Normal Calls `json:",omitzero"`
	Turn           Turn  `json:",omitzero"`
	// Limits needs its Configure called before use, if it was decoded.
	Limits *set.Set
}

// Seat is one active member. Its stored names are short, since a fleet may have hundreds.
type Seat struct {
	// Until is when the member is given up for dead, unless it visits again.
	Until limit.Instant `json:"u"`
	// Holding counts its permits and its requests in flight.
	Holding int `json:"h,omitzero"`
	// Waiting counts its queued calls that had no permit.
	Waiting int `json:"w,omitzero"`
}

// Claims say, for each model that an option calls for, until when its stored
// figures belong to an active member.
type Claims struct {
	Known, Ceiling, Ramp limit.Instant `json:",omitzero"`
}

// Calls are the fleet's calls of one priority.
type Calls struct {
	// Rate is their recent number a second, as of At, when one was last seen.
	Rate float64
	At   limit.Instant
}

// Turn is the waiting call whose cost the other members leave untouched.
type Turn struct {
	Member string
	Cost   limit.Cost
}

// New returns a ledger with no members.
func New(now limit.Instant, config *limit.Config) *Ledger {
	return &Ledger{Version: version, Clock: now, Born: now, Members: map[string]Seat{}, Limits: set.New(now, config)}
}

// Decode returns nil for a state that is empty or damaged, and an error for
// one in a later format, which must be left alone.
func Decode(data []byte) (*Ledger, error) {
	l := &Ledger{}
	// Every format begins with its version, which is therefore read even if the rest is not.
	err := json.Unmarshal(data, l)
	switch {
	case l.Version > version:
		return nil, fmt.Errorf("the shared state has format %d, and this release reads only up to %d", l.Version, version)
	case l.Version == 1:
		l, err = fromFormat1(data)
	}
	if err == nil && l.Version == version && l.Members != nil && l.Limits != nil && sound(l.Limits) {
		return l, nil
	}
	return nil, nil
}

// Encode returns the state to store.
func (l *Ledger) Encode() ([]byte, error) { return json.Marshal(l) }

// sound says that no model lacks a part without which it cannot run.
func sound(s *set.Set) bool {
	return (s.Ramp == nil || present(s.Ramp.Tokens)) && (s.Known == nil || present(s.Known.Tokens)) &&
		(s.Ceiling == nil || present(s.Ceiling.Tokens)) && s.Learner.Sound() &&
		len(s.Quotas.List) <= stated.MostQuotas &&
		!slices.ContainsFunc(s.Quotas.List, damagedQuota) && !slices.ContainsFunc(s.Costs, damagedCost)
}

func present(t limit.Tokens) bool { return t.Depth() > 0 }

func damagedQuota(q *quota.Quota) bool {
	return q == nil || !present(q.Balance) || (q.Bucket == nil) == (q.Window == nil) || q.Bucket != nil && !present(q.Bucket.Trickle)
}

func damagedCost(q *cost.Quota) bool {
	return q == nil || !present(q.Balance) || q.Limit <= 0 || q.Pricing.Price <= 0 || q.Pricing.Typical <= 0
}
