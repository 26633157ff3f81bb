// Package ledger is the format in which a store holds one scope's state, and
// its conversion to and from the models. Each model has a file.
//
// Members of several releases read and write one ledger, so a stored struct
// only ever gains fields, and none is renamed or given another meaning. An
// added field is omitzero, and may be missing at any read: the first release
// drops the fields that it does not know. Later releases keep them.
package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// version is that of the stored format. Adding a field does not change it.
const version = 1

// Ledger is what the store holds for one scope.
type Ledger struct {
	// Clock is the time of the last update. It is the store's time plus Skew,
	// which keeps it from running backwards when another node takes over.
	Clock limit.Instant
	Skew  limit.Seconds
	// Born tells this ledger from one that was started after it was lost.
	Born limit.Instant
	// RebuiltAt is when the fleet came back from an outage, and Rejoined the
	// sum of the ramp's shares that members have brought back since.
	RebuiltAt limit.Instant
	Rejoined  float64
	Members   map[string]Seat
	Claims    Claims
	// Urgent and Normal are the calls that lower priorities leave room for.
	Urgent, Normal Calls
	Turn           Turn
	// Limits needs its Configure called before use, if it was decoded.
	Limits *limit.Set

	// foreign is the state as it was read, if it had fields of a later release.
	foreign []byte
}

type storedLedger struct {
	Version        int
	Clock          limit.Instant
	Skew           limit.Seconds
	Born           limit.Instant
	RebuiltAt      limit.Instant
	Rejoined       float64
	Members        map[string]storedSeat
	Limits         *storedSet
	Claims         storedClaims `json:",omitzero"`
	Turn           storedTurn   `json:",omitzero"`
	Urgent, Normal storedCalls  `json:",omitzero"`
}

// New returns a ledger with no members.
func New(now limit.Instant, config *limit.Config) *Ledger {
	return &Ledger{Clock: now, Born: now, Members: map[string]Seat{}, Limits: limit.NewSet(now, config)}
}

// Decode returns nil for a state that is empty or damaged, and an error for
// one in a later format, which must be left alone.
func Decode(data []byte) (*Ledger, error) {
	var stored storedLedger
	var foreign []byte
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	err := strict.Decode(&stored)
	if err != nil {
		stored, foreign = storedLedger{}, bytes.Clone(bytes.TrimSpace(data))
		err = json.Unmarshal(data, &stored)
	}
	if stored.Version > version {
		return nil, fmt.Errorf("the shared state has format %d, and this release reads only up to %d", stored.Version, version)
	}
	if err == nil && stored.Version == version && stored.Members != nil && stored.Limits != nil {
		return stored.load(foreign), nil
	}
	return nil, nil
}

// loader notes, while stored structs become models, whether a part was unusable.
type loader struct{ damaged bool }

func (l *loader) require(sound bool) { l.damaged = l.damaged || !sound }

func (s *storedLedger) load(foreign []byte) *Ledger {
	var l loader
	loaded := &Ledger{
		Clock: s.Clock, Skew: s.Skew, Born: s.Born, RebuiltAt: s.RebuiltAt, Rejoined: s.Rejoined,
		Members: make(map[string]Seat, len(s.Members)), Limits: l.set(s.Limits), foreign: foreign,
		Turn:   Turn{s.Turn.Member, limit.Cost(s.Turn.Cost)},
		Claims: Claims(s.Claims), Urgent: Calls(s.Urgent), Normal: Calls(s.Normal),
	}
	for id, seat := range s.Members {
		loaded.Members[id] = l.seat(seat)
	}
	if l.damaged {
		return nil
	}
	return loaded
}

// Encode returns the state to store.
func (l *Ledger) Encode() ([]byte, error) {
	stored := storedLedger{
		Version: version, Clock: l.Clock, Skew: l.Skew, Born: l.Born, RebuiltAt: l.RebuiltAt, Rejoined: l.Rejoined,
		Members: make(map[string]storedSeat, len(l.Members)), Limits: storeSet(l.Limits),
		Turn:   storedTurn{l.Turn.Member, storedCallCost(l.Turn.Cost)},
		Claims: storedClaims(l.Claims), Urgent: storedCalls(l.Urgent), Normal: storedCalls(l.Normal),
	}
	for id, seat := range l.Members {
		stored.Members[id] = storeSeat(seat)
	}
	data, err := json.Marshal(stored)
	if err != nil || l.foreign == nil {
		return data, err
	}
	return keepUnknown(data, l.foreign)
}
