package index

import (
	"encoding/binary"

	"github.com/evenpace-go/evenpace/internal/scratch"
)

const (
	entrySize = len(digest{}) + 24
	// A page is small, so that a shuffled input pays little more than an entry's worth for each.
	pageEntries = 64
	pageSize    = pageEntries * entrySize
	// cachedPages spans the items in progress, whose entries change again as they end.
	cachedPages = 1024
)

// stored is a name's digest and its Entry, as the file holds them.
type stored [entrySize]byte

var order = binary.LittleEndian

func (s *stored) key() digest { return digest(s[:]) }

func (s *stored) entry() Entry {
	fields := s[len(digest{}):]
	return Entry{
		At: int64(order.Uint64(fields)), Pass: order.Uint32(fields[8:]), Copies: order.Uint32(fields[12:]), Line: int(order.Uint64(fields[16:])),
	}
}

type page struct {
	bytes  [pageSize]byte
	number uint32
	dirty  bool
}

func (p *page) at(number uint32) *stored {
	return (*stored)(p.bytes[int(number%pageEntries)*entrySize:])
}

// store is an array of entries in a file, with some of its pages in memory.
type store struct {
	file  *scratch.File
	count uint32
	cache [cachedPages]*page
}

func newStore(dir string) (*store, error) {
	file, err := scratch.NewFile(dir)
	return &store{file: file}, err
}

// add makes room for one more entry, ready for put.
func (s *store) add() (number uint32, err error) {
	number = s.count
	if number%pageEntries == 0 {
		// Taking the disk now means that writing the page back cannot run out of it.
		_, err = s.file.WriteAt(make([]byte, pageSize), int64(number)*int64(entrySize))
	}
	if err == nil {
		_, err = s.get(number)
	}
	if err == nil {
		s.count++
	}
	return number, err
}

// get returns an entry that is good until the next call.
func (s *store) get(number uint32) (*stored, error) {
	wanted := number / pageEntries
	p := s.cache[wanted%cachedPages]
	switch {
	case p == nil:
		p = &page{}
	case p.number == wanted:
		return p.at(number), nil
	case p.dirty:
		if _, err := s.file.WriteAt(p.bytes[:], int64(p.number)*int64(pageSize)); err != nil {
			return nil, err
		}
	}
	s.cache[wanted%cachedPages] = nil
	if _, err := s.file.ReadAt(p.bytes[:], int64(wanted)*int64(pageSize)); err != nil {
		return nil, err
	}
	p.number, p.dirty, s.cache[wanted%cachedPages] = wanted, false, p
	return p.at(number), nil
}

// put changes the entry that get or add has just been asked for.
func (s *store) put(number uint32, key digest, e Entry) {
	p := s.cache[number/pageEntries%cachedPages]
	fields := p.at(number)[copy(p.at(number)[:], key[:]):]
	order.PutUint64(fields, uint64(e.At))
	order.PutUint32(fields[8:], e.Pass)
	order.PutUint32(fields[12:], e.Copies)
	order.PutUint64(fields[16:], uint64(e.Line))
	p.dirty = true
}
