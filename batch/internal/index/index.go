// Package index finds a job's items by name, in about 8 bytes of memory for each.
//
// Entries lie in a temporary file in the order that their names first came, and
// a table in memory says which entry a name has. Every pass over a job's input
// meets the names in much the same order, so it reads the file from start to end.
package index

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
)

const firstSlots = 1 << 10

type digest [16]byte

// Entry is what an Index knows about a name. An unknown name has the zero Entry.
type Entry struct {
	At     int64  // where the journal keeps the item; zero if nowhere
	Pass   uint32 // the last pass over the input that met the name
	Copies uint32 // how often that pass met it
	Line   int    // where that pass met it
}

// Index maps names to entries.
type Index struct {
	entries *store
	table   table
	// next follows the entry that was last updated.
	next uint32
}

// New creates an empty Index in dir.
func New(dir string) (*Index, error) {
	entries, err := newStore(dir)
	return &Index{entries: entries, table: newTable(firstSlots)}, err
}

// Close removes the index.
func (x *Index) Close() error { return x.entries.file.Close() }

// Get returns the entry for name.
func (x *Index) Get(name string) (Entry, error) {
	_, found, err := x.find(digestOf(name))
	if found == nil {
		return Entry{}, err
	}
	return found.entry(), nil
}

// Update lets change edit the entry for name, and stores the result. Only a new
// name needs more disk, so known ones still work when it is full.
func (x *Index) Update(name string, change func(Entry) Entry) error {
	key := digestOf(name)
	// It is most often the next one, and a look at the table misses the processor's cache.
	if x.next < x.entries.count {
		if found, err := x.entries.get(x.next); err == nil && found.key() == key {
			x.put(x.next, key, change(found.entry()))
			return nil
		}
	}
	slot, found, err := x.find(key)
	if err != nil {
		return err
	}
	if found != nil {
		x.put(x.table.numbers[slot], key, change(found.entry()))
		return nil
	}
	if x.entries.count == math.MaxUint32 {
		return errors.New("the job has too many items")
	}
	number, err := x.entries.add()
	if err != nil {
		return err
	}
	x.put(number, key, change(Entry{}))
	x.table.numbers[slot], x.table.marks[slot] = number, markOf(key)
	// Past four fifths full, the runs of taken slots grow long.
	if int(x.entries.count) > len(x.table.marks)/5*4 {
		return x.grow()
	}
	return nil
}

func (x *Index) put(number uint32, key digest, entry Entry) {
	x.entries.put(number, key, entry)
	x.next = number + 1
}

func digestOf(name string) digest {
	sum := sha256.Sum256([]byte(name))
	return digest(sum[:])
}

// table is a hash table with linear probing. A slot holds an entry's number,
// and a mark from its digest, which spares nearly every look at a wrong entry.
type table struct {
	numbers []uint32
	marks   []uint8 // zero in a free slot
}

func newTable(slots int) table { return table{make([]uint32, slots), make([]uint8, slots)} }

func markOf(key digest) uint8 { return max(1, key[8]) }

func (t table) home(key digest) int {
	slot, _ := bits.Mul64(binary.BigEndian.Uint64(key[:]), uint64(len(t.marks)))
	return int(slot)
}

func (t table) after(slot int) int { return (slot + 1) % len(t.marks) }

// find returns the slot that key has, with its entry, or else the free slot that it would take.
func (x *Index) find(key digest) (slot int, found *stored, err error) {
	for slot = x.table.home(key); x.table.marks[slot] != 0; slot = x.table.after(slot) {
		if x.table.marks[slot] == markOf(key) {
			if found, err = x.entries.get(x.table.numbers[slot]); err != nil || found.key() == key {
				return slot, found, err
			}
		}
	}
	return slot, nil, nil
}

func (x *Index) grow() error {
	larger := newTable(len(x.table.marks) / 2 * 3)
	for number := range x.entries.count {
		entry, err := x.entries.get(number)
		if err != nil {
			return err
		}
		slot := larger.home(entry.key())
		for larger.marks[slot] != 0 {
			slot = larger.after(slot)
		}
		larger.numbers[slot], larger.marks[slot] = number, markOf(entry.key())
	}
	x.table = larger
	return nil
}
