package results

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"

	"github.com/evenpace-go/evenpace/batch"
)

// File writes whole lines only, so that a killed run leaves none torn. It is
// safe for concurrent use.
type File struct {
	mu      sync.Mutex
	file    *os.File
	pending bytes.Buffer
	encoder *json.Encoder
	err     error
	// replaces is the path that the file takes when it is closed, if it is a draft.
	replaces string
}

// Create empties the results at path, so that they can be followed as they grow.
func Create(path string) (*File, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return newFile(file, "", nil), nil
}

// Draft starts results that replace those at path in one step, when they are
// closed. If it fails, writes do nothing and Close returns the error.
func Draft(path string) *File { return newFile(createDraft(path)) }

func newFile(file *os.File, replaces string, err error) *File {
	f := &File{file: file, replaces: replaces, err: err}
	f.encoder = json.NewEncoder(&f.pending)
	f.encoder.SetEscapeHTML(false)
	return f
}

// createDraft makes a file beside the one that path leads to, with the same permissions.
func createDraft(path string) (draft *os.File, target string, err error) {
	if target, err = filepath.EvalSymlinks(path); err != nil {
		target = path
	}
	if draft, err = os.Create(filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".evenpace")); err != nil {
		return nil, "", err
	}
	if old, err := os.Stat(target); err == nil {
		_ = draft.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	return draft, target, nil
}

// finishDraft puts a draft in its target's place, unless writing it has failed.
func finishDraft(draft *os.File, target string, failure error) error {
	defer os.Remove(draft.Name())
	if err := cmp.Or(failure, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), target)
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
	case f.replaces == "":
		return cmp.Or(failure, f.err, f.file.Close())
	}
	return finishDraft(f.file, f.replaces, cmp.Or(failure, f.err))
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
			result.Line = line.Line
			line = lineOf(result)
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
