// Package identity tells whether a run is the same work, on the same account,
// as the runs before it. Where that cannot be told, it says why.
package identity

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// The doubts. Package batch exports and explains them.
var (
	ErrOtherAccount   = errors.New("this may be another account")
	ErrInputEdited    = errors.New("the input was edited")
	ErrIdenticalItems = errors.New("the input repeats itself")
	ErrSameWork       = errors.New("this input has been sent before")
)

const (
	version = 1
	// printSize is the bytes in a salt and in a fingerprint.
	printSize = 16
	// These bound a stamp, which every run stores again, if the input changes each time.
	keptWorks, keptSamples = 32, 128
)

// Print is a salted fingerprint. It shows nothing of what it was made from, and
// equals another only under the same salt.
type Print []byte

// Stamp is what a journal keeps of its job's account and input, as JSON.
// Journals of formats 1 and 2 have none, and take that of their next run.
type Stamp struct {
	Version int    `json:"version"`
	Salt    []byte `json:"salt"`
	// Runs counts the runs that have begun.
	Runs    int           `json:"runs"`
	Account AccountPrints `json:"account,omitzero"`
	// Input is the ids and contents of the last input that was reviewed and run.
	Input Print `json:"input,omitempty"`
	// Order is the order of its items.
	Order Print `json:"order,omitempty"`
	// Works is the contents alone, of that input and of those before it.
	Works []Print `json:"works,omitempty"`
	// Samples marks a few items of those inputs that have ids.
	Samples []Mark `json:"samples,omitempty"`
	// Lists is the lists of ids on whose word items were reopened.
	Lists []Print `json:"lists,omitempty"`
}

// Decode reads a stamp. No bytes make a new one, with a salt of its own.
func Decode(stored []byte) (Stamp, error) {
	if len(stored) == 0 {
		salt := make([]byte, printSize)
		_, err := rand.Read(salt)
		return Stamp{Version: version, Salt: salt}, err
	}
	var s Stamp
	if err := json.Unmarshal(stored, &s); err != nil || s.Version != version {
		return Stamp{}, fmt.Errorf("the journal's fingerprints are not of version %d; a later release may have written them", version)
	}
	return s, nil
}

// Encode returns the stored form.
func (s Stamp) Encode() []byte {
	encoded, _ := json.Marshal(s) // numbers and bytes always encode
	return encoded
}

// Set sums up digests so that their order makes no difference. Its zero value is empty.
type Set struct{ high, low, size uint64 }

func (s *Set) add(digest [16]byte) {
	s.high, s.low, s.size = s.high+binary.BigEndian.Uint64(digest[:]), s.low+binary.BigEndian.Uint64(digest[8:]), s.size+1
}

// AddID adds an id to a list.
func (s *Set) AddID(id string) {
	sum := sha256.Sum256([]byte(id))
	s.add([16]byte(sum[:]))
}

// Mark stands for an item's id and content. It has no salt, so that other jobs
// can look for it, and shows no more than the item's own record does.
type Mark uint64

// Input sums up a job's items.
type Input struct {
	items, contents Set
	// order depends on each item's place.
	order Set
	// samples marks items 1, 2, 4, 8 and so on, if they have ids.
	samples []Mark
}

// Size is how many items there are.
func (in Input) Size() int { return int(in.items.size) }

// Add takes in the next item.
func (in *Input) Add(item Item) Mark {
	var short [96]byte // spares most ids an allocation
	sum := sha256.Sum256(append(append(short[:0], item.Content[:]...), item.ID...))
	in.items.add([16]byte(sum[:]))
	in.contents.add(item.Content)
	mark := Mark(binary.BigEndian.Uint64(sum[:]))
	in.order.high += uint64(mark) * in.items.size
	if bits.OnesCount64(in.items.size) == 1 && !item.Derived {
		in.samples = append(in.samples, mark)
	}
	return mark
}

func (s Stamp) print(set Set) Print {
	sum := sha256.Sum256(fmt.Append(slices.Clone(s.Salt), set.high, set.low, set.size))
	return sum[:printSize]
}

func (p Print) equal(other Print) bool { return bytes.Equal(p, other) }

// HasInput says whether the last run had these very items, in any order.
func (s Stamp) HasInput(in Input) bool { return s.Input.equal(s.print(in.items)) }

// HasOrder says whether the last run had its items in this order, as far as is known.
func (s Stamp) HasOrder(in Input) bool { return s.Order == nil || s.Order.equal(s.print(in.order)) }

// HadWork says whether a run had these requests, under any ids.
func (s Stamp) HadWork(in Input) bool {
	return slices.ContainsFunc(s.Works, s.print(in.contents).equal)
}

// SetInput notes the input of a run.
func (s *Stamp) SetInput(in Input) {
	if s.Input, s.Order = s.print(in.items), s.print(in.order); !s.HadWork(in) {
		s.Works = latest(keptWorks, s.Works, s.print(in.contents))
	}
	for _, mark := range in.samples {
		if !slices.Contains(s.Samples, mark) {
			s.Samples = latest(keptSamples, s.Samples, mark)
		}
	}
}

func latest[T any](most int, list []T, last T) []T {
	return append(slices.Clip(list[max(0, len(list)-most+1):]), last)
}

// UseList notes a list of ids, and says whether it had been used before.
func (s *Stamp) UseList(list Set) (used bool) {
	if used = slices.ContainsFunc(s.Lists, s.print(list).equal); !used {
		s.Lists = append(slices.Clip(s.Lists), s.print(list))
	}
	return used
}

// Pact is the same for workers that may share a job: those with one target,
// account and input. The stamp must hold the account already.
func (s Stamp) Pact(target []byte, in Input) Print {
	who := s.Account.Name
	if who == nil {
		who = s.Account.Credentials
	}
	sum := sha256.Sum256(slices.Concat(s.Account.Fixed, who, s.print(in.items), target))
	return sum[:printSize]
}
