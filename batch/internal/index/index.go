// Package index finds a job's items by name. It lives on disk, so that memory
// stays flat however large the job is.
package index

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/evenpace-go/evenpace/internal/scratch"
)

const (
	digestSize = 16
	slotSize   = digestSize + 24
	probeSlots = 8
	firstBits  = 10
)

type digest [digestSize]byte

// Entry is what an Index knows about a name. An unknown name has the zero Entry.
type Entry struct {
	At     int64  // where the journal keeps the item; zero if nowhere
	Pass   uint32 // the last pass over the input that met the name
	Copies uint32 // how often that pass met it
	Line   int    // where that pass met it
}

// Index is a hash table in a temporary file. A B-tree would rewrite a page for each
// random key, and grow slower as the job grows; this costs the same at any size.
type Index struct {
	dir  string
	file *scratch.File
	bits int
	used int
}

// New creates an empty Index in dir.
func New(dir string) (*Index, error) {
	file, err := scratch.NewFile(dir)
	if err != nil {
		return nil, err
	}
	return &Index{dir: dir, file: file, bits: firstBits}, nil
}

// Close removes the index.
func (x *Index) Close() error { return x.file.Close() }

// Get returns the entry for name.
func (x *Index) Get(name string) (Entry, error) {
	_, entry, _, err := x.find(digestOf(name))
	return entry, err
}

// Update lets change edit the entry for name, and stores the result.
func (x *Index) Update(name string, change func(*Entry)) error {
	before := x.used
	if err := x.update(digestOf(name), change); err != nil {
		return err
	}
	// Only a new name may need more disk, so known ones still work when it is full.
	if x.used > before && x.used >= 1<<(x.bits-1) {
		return x.grow()
	}
	return nil
}

func digestOf(name string) digest {
	sum := sha256.Sum256([]byte(name))
	return digest(sum[:digestSize])
}

func (x *Index) update(key digest, change func(*Entry)) error {
	offset, entry, found, err := x.find(key)
	if err != nil {
		return err
	}
	before := entry
	if change(&entry); entry == before {
		return nil
	}
	if !found {
		x.used++
	}
	slot := append(make([]byte, 0, slotSize), key[:]...)
	slot = binary.BigEndian.AppendUint64(slot, uint64(entry.At))
	slot = binary.BigEndian.AppendUint32(slot, entry.Pass)
	slot = binary.BigEndian.AppendUint32(slot, entry.Copies)
	slot = binary.BigEndian.AppendUint64(slot, uint64(entry.Line))
	_, err = x.file.WriteAt(slot, offset)
	return err
}

// find probes forward and never wraps: past its end, a file reads as empty slots.
func (x *Index) find(key digest) (offset int64, entry Entry, found bool, err error) {
	offset = int64(binary.BigEndian.Uint64(key[:])>>(64-x.bits)) * slotSize
	for {
		var block [probeSlots * slotSize]byte
		if _, err := x.file.ReadAt(block[:], offset); err != nil && !errors.Is(err, io.EOF) {
			return 0, Entry{}, false, err
		}
		for slots := block[:]; len(slots) > 0; slots, offset = slots[slotSize:], offset+slotSize {
			if stored, entry := decodeSlot(slots); stored == key || stored == (digest{}) {
				return offset, entry, stored == key, nil
			}
		}
	}
}

func decodeSlot(slot []byte) (digest, Entry) {
	fields := slot[digestSize:]
	return digest(slot), Entry{
		At:     int64(binary.BigEndian.Uint64(fields)),
		Pass:   binary.BigEndian.Uint32(fields[8:]),
		Copies: binary.BigEndian.Uint32(fields[12:]),
		Line:   int(binary.BigEndian.Uint64(fields[16:])),
	}
}

func (x *Index) grow() error {
	larger, err := New(x.dir)
	if err != nil {
		return err
	}
	larger.bits = x.bits + 1
	if err := x.copyTo(larger); err != nil {
		return errors.Join(err, larger.Close())
	}
	smaller := x.file
	*x = *larger
	return smaller.Close()
}

func (x *Index) copyTo(target *Index) error {
	slots := bufio.NewReaderSize(io.NewSectionReader(x.file, 0, math.MaxInt64), 1<<16)
	slot := make([]byte, slotSize)
	for {
		if _, err := io.ReadFull(slots, slot); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if key, entry := decodeSlot(slot); key != (digest{}) {
			if err := target.update(key, func(e *Entry) { *e = entry }); err != nil {
				return err
			}
		}
	}
}
