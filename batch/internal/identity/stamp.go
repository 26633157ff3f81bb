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
	// keptWorks bounds a stamp, which every run stores again, if the input changes each time.
	keptWorks = 32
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
	// Works is the contents alone, of that input and of those before it.
	Works []Print `json:"works,omitempty"`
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

// Input sums up a job's items.
type Input struct{ items, contents Set }

// Size is how many items there are.
func (in Input) Size() int { return int(in.items.size) }

func (in *Input) add(id string, content [16]byte) {
	var short [96]byte // spares most ids an allocation
	sum := sha256.Sum256(append(append(short[:0], content[:]...), id...))
	in.items.add([16]byte(sum[:]))
	in.contents.add(content)
}

func (s Stamp) print(set Set) Print {
	sum := sha256.Sum256(fmt.Append(slices.Clone(s.Salt), set.high, set.low, set.size))
	return sum[:printSize]
}

func (p Print) equal(other Print) bool { return bytes.Equal(p, other) }

// HasInput says whether the last run had these very items, in any order.
func (s Stamp) HasInput(in Input) bool { return s.Input.equal(s.print(in.items)) }

// HadWork says whether a run had these requests, under any ids.
func (s Stamp) HadWork(in Input) bool {
	return slices.ContainsFunc(s.Works, s.print(in.contents).equal)
}

// SetInput notes the input of a run.
func (s *Stamp) SetInput(in Input) {
	if s.Input = s.print(in.items); !s.HadWork(in) {
		s.Works = append(slices.Clip(s.Works[max(0, len(s.Works)-keptWorks+1):]), s.print(in.contents))
	}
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
