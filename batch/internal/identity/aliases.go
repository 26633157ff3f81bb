package identity

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/evenpace-go/evenpace/batch/internal/index"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// aliases finds a fresh item that is a gone one under another id: it has the
// same content, or the id as a spreadsheet would respell it.
//
// Which items are gone is known only after the fresh ones have passed, so these
// wait in a file. A failure of the disk matters only if there are both kinds.
type aliases struct {
	dir string
	// idle says that nothing can be gone, and wanted that there are items of both kinds.
	idle, wanted bool
	err          error

	file  *scratch.File
	fresh *bufio.Writer
	count int
	gone  *index.Index
}

// A fresh item is kept as its content, its line, the length of its id, and the id.
const freshHead = 16 + 8 + 2

func contentName(content []byte) string   { return "content " + string(content) }
func spellingName(spelling string) string { return "id " + spelling }

func (a *aliases) noteFresh(item Item) {
	if a.count++; a.idle || a.err != nil {
		return
	}
	if a.file == nil {
		if a.file, a.err = scratch.NewFile(a.dir); a.err != nil {
			return
		}
		a.fresh = bufio.NewWriter(a.file)
	}
	b := binary.BigEndian.AppendUint64(append(a.fresh.AvailableBuffer(), item.Content[:]...), uint64(item.Line))
	_, a.err = a.fresh.Write(append(binary.BigEndian.AppendUint16(b, uint16(len(item.ID))), item.ID...))
}

func (a *aliases) noteGone(item Item) {
	if a.wanted = a.count > 0; !a.wanted {
		return
	}
	if a.gone == nil && a.err == nil {
		var gone *index.Index
		if gone, a.err = index.New(a.dir); a.err == nil {
			a.gone = gone
		}
	}
	a.mark(contentName(item.Content[:]))
	if !item.Derived {
		for _, spelling := range Respellings(item.ID) {
			a.mark(spellingName(spelling))
		}
	}
}

func (a *aliases) mark(name string) {
	if a.err == nil {
		a.err = a.gone.Update(name, func(index.Entry) index.Entry { return index.Entry{Copies: 1} })
	}
}

func (a *aliases) marked(name string) bool {
	var entry index.Entry
	if a.err == nil {
		entry, a.err = a.gone.Get(name)
	}
	return entry.Copies > 0
}

// find returns an ErrInputEdited for the first alias.
func (a *aliases) find() error {
	if !a.wanted {
		return nil
	}
	if a.err == nil {
		a.err = a.fresh.Flush()
	}
	fresh := bufio.NewReader(io.NewSectionReader(a.file, 0, math.MaxInt64))
	read := func(size int) []byte {
		b := make([]byte, size)
		if a.err == nil {
			_, a.err = io.ReadFull(fresh, b)
		}
		return b
	}
	for left := a.count; left > 0 && a.err == nil; left-- {
		head := read(freshHead)
		line, id := binary.BigEndian.Uint64(head[16:]), string(read(int(binary.BigEndian.Uint16(head[24:]))))
		if a.marked(spellingName(Spelling(id))) {
			return fmt.Errorf("%w: on line %d the id %q is new, but looks like one that was sent and is gone, as a spreadsheet would respell or round it", ErrInputEdited, line, id)
		}
		if a.marked(contentName(head[:16])) {
			return fmt.Errorf("%w: line %d is the same request as one that was sent under another id, which is gone", ErrInputEdited, line)
		}
	}
	return a.err
}

func (a *aliases) close() {
	if a.file != nil {
		_ = a.file.Close()
	}
	if a.gone != nil {
		_ = a.gone.Close()
	}
}
