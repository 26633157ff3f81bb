package format1

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"os"
)

// This file reads a bbolt file. bbolt itself trusts its pages, and on a damaged
// file it can loop, crash, or quietly skip records. Here every page must be
// either free or reached exactly once, and must be laid out as bbolt writes it.

const (
	boltMagic = 0xED0CDAED
	// A page begins with its number, its type, its count of elements, and how many more pages it fills.
	pageHead    = 16
	elementSize = 16
	metaSize    = 64
	bucketHead  = 16

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	// longCount in a freelist's head means that its first entry is the count.
	longCount = 0xFFFF
	// maxDepth is far beyond any tree that fits on a disk.
	maxDepth = 64
)

var native = binary.NativeEndian

// Is says whether a file begins as a bbolt file does.
func Is(file io.ReaderAt) bool {
	var word [4]byte
	_, err := file.ReadAt(word[:], pageHead)
	return err == nil && native.Uint32(word[:]) == boltMagic
}

type meta struct{ pageSize, root, freelist, pages, transaction uint64 }

func readMeta(file io.ReaderAt, at int64) (meta, error) {
	var b [metaSize]byte
	if _, err := file.ReadAt(b[:], at+pageHead); err != nil {
		return meta{}, err
	}
	sum := fnv.New64a()
	sum.Write(b[:56])
	if native.Uint64(b[56:]) != sum.Sum64() {
		return meta{}, Flaw("one of its two headers fails its check")
	}
	word := func(at int) uint64 { return native.Uint64(b[at:]) }
	return meta{uint64(native.Uint32(b[8:])), word(16), word(32), word(40), word(48)}, nil
}

type tree struct {
	file io.ReaderAt
	meta
	// claimed marks the pages met so far.
	claimed []bool
}

// openTree returns nil if nothing was ever stored, even if the disk filled as the file was made.
func openTree(file *os.File) (*tree, error) {
	// The two headers take turns, and are made as transactions 0 and 1.
	even, err := readMeta(file, 0)
	if err != nil {
		return nil, err
	}
	if even.transaction == 0 {
		return nil, nil
	}
	// Where bbolt would fall back on the older header, it would forget the last commit.
	odd, err := readMeta(file, int64(even.pageSize))
	if err != nil {
		return nil, err
	}
	t := &tree{file: file, meta: even}
	if odd.transaction > even.transaction {
		t.meta = odd
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if t.pageSize < pageHead+metaSize || t.pages < 2 || t.pages > uint64(info.Size())/t.pageSize {
		return nil, io.EOF
	}
	t.claimed = make([]bool, t.pages)
	t.claimed[0], t.claimed[1] = true, true
	return t, t.claimFreePages()
}

const errPage = Flaw("a page is not where, or what, it should be")

func (t *tree) claim(id uint64) error {
	if id >= t.pages || t.claimed[id] {
		return errPage
	}
	t.claimed[id] = true
	return nil
}

func (t *tree) page(id uint64) ([]byte, error) {
	if err := t.claim(id); err != nil {
		return nil, err
	}
	page := make([]byte, t.pageSize)
	if _, err := t.file.ReadAt(page, int64(id*t.pageSize)); err != nil {
		return nil, err
	}
	if native.Uint64(page) != id {
		return nil, errPage
	}
	// A page holds a few records of under 2 MiB each, or the list of free pages.
	const largest = 256 << 20
	more := uint64(native.Uint32(page[12:]))
	if more == 0 {
		return page, nil
	} else if more*t.pageSize > largest {
		return nil, errPage
	}
	for extra := range more {
		if err := t.claim(id + 1 + extra); err != nil {
			return nil, err
		}
	}
	page = make([]byte, (1+more)*t.pageSize)
	_, err := t.file.ReadAt(page, int64(id*t.pageSize))
	return page, err
}

func (t *tree) claimFreePages() error {
	page, err := t.page(t.freelist)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHead:]
	if count == longCount {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return errPage
	}
	for i := range count {
		if err := t.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

type visitor func(key, value []byte) error

// bucket visits a bucket's keys in order, given the value that its parent holds for it.
func (t *tree) bucket(value []byte, visit visitor) error {
	if len(value) < bucketHead {
		return errPage
	}
	var last []byte
	ordered := func(key, value []byte) error {
		if bytes.Compare(last, key) >= 0 {
			return Flaw("its records are out of order")
		}
		last = key
		return visit(key, value)
	}
	if root := native.Uint64(value); root != 0 {
		return t.descend(root, 0, ordered)
	}
	return t.walk(value[bucketHead:], 0, ordered) // a small bucket lies inside its parent
}

func (t *tree) descend(id uint64, depth int, visit visitor) error {
	page, err := t.page(id)
	if err != nil {
		return err
	}
	return t.walk(page, depth, visit)
}

func (t *tree) walk(page []byte, depth int, visit visitor) error {
	if len(page) < pageHead || depth > maxDepth {
		return errPage
	}
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	// The elements come first, and then their keys and values with no gaps.
	next := pageHead + count*elementSize
	if kind != branchPage && kind != leafPage || next > uint64(len(page)) {
		return errPage
	}
	// A page that holds nothing was written as zeros.
	if count == 0 && len(bytes.Trim(page[pageHead:], "\x00")) > 0 {
		return errPage
	}
	for i := range count {
		at := pageHead + i*elementSize
		word := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		offset, keySize, valueSize := word(0), word(1), uint64(0)
		if kind == leafPage {
			offset, keySize, valueSize = word(1), word(2), word(3)
		}
		end := next + keySize + valueSize
		if at+offset != next || end > uint64(len(page)) {
			return errPage
		}
		var err error
		if kind == leafPage {
			err = visit(page[next:next+keySize], page[next+keySize:end])
		} else {
			err = t.descend(native.Uint64(page[at+8:]), depth+1, visit)
		}
		if next = end; err != nil {
			return err
		}
	}
	return nil
}
