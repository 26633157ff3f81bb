package results

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"sync"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// File writes whole lines only, so that a killed run leaves none torn. It is
// safe for concurrent use.
type File struct {
	mu      sync.Mutex
	file    *os.File
	pending bytes.Buffer
	encoder *json.Encoder
	err     error
	// draft is nil unless the file takes the place of another when it is closed.
	draft *scratch.Draft
}

// Create replaces the results at path with an empty file, which can be followed as it grows.
func Create(path string) (*File, error) {
	// A new file is private, whatever the old one was.
	empty, err := scratch.NewDraft(path)
	if err == nil {
		err = empty.Commit()
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	return newFile(&File{file: file}), nil
}

// Draft starts results that replace those at path in one step, when they are
// closed. If it fails, writes do nothing and Close returns the error.
func Draft(path string) *File {
	draft, err := scratch.NewDraft(path)
	if err != nil {
		return newFile(&File{err: err})
	}
	return newFile(&File{file: draft.File, draft: draft})
}

func newFile(f *File) *File {
	f.encoder = json.NewEncoder(&f.pending)
	f.encoder.SetEscapeHTML(false)
	return f
}

// finish puts a draft in its target's place, unless writing it has failed.
func finish(draft *scratch.Draft, failure error) error {
	if err := cmp.Or(failure, draft.Sync()); err != nil {
		draft.Discard()
		return err
	}
	return draft.Commit()
}

// Write keeps returning the first error.
func (f *File) Write(result batch.Result) error { return f.writeLine(lineOf(result)) }

func (f *File) writeLine(line Line) error {
	const chunk = 64 << 10
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = f.encoder.Encode(line)
	}
	if f.pending.Len() >= chunk {
		f.flushLocked()
	}
	return f.err
}

// Flush lets a reader see what has been written.
func (f *File) Flush() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flushLocked()
}

func (f *File) flushLocked() {
	if f.err == nil {
		_, f.err = f.pending.WriteTo(f.file)
	}
}

// Close finishes the file. A draft is thrown away if failure is not nil.
func (f *File) Close(failure error) error {
	f.Flush()
	switch {
	case f.file == nil:
		return cmp.Or(failure, f.err)
	case f.draft == nil:
		return cmp.Or(failure, f.err, f.file.Close())
	}
	return finish(f.draft, cmp.Or(failure, f.err))
}

// Amend brings the results at path up to date with what was resolved. A row
// that a killed run left out of them stays out.
func Amend(path string, resolutions []batch.Resolution) error {
	changed := make(map[string]batch.Result, len(resolutions))
	for _, resolution := range resolutions {
		changed[resolution.Result.ID] = resolution.Result
	}
	draft := Draft(path)
	for line, err := range Read(path) {
		if result, found := changed[line.ID]; found {
			line.Outcome, line.Partial, line.Reason = result.Outcome, result.Partial, result.Reason
		}
		if err == nil {
			err = draft.writeLine(line)
		}
		if err != nil {
			return draft.Close(err)
		}
	}
	return draft.Close(nil)
}
