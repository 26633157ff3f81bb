package scratch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Draft is a private file that takes another's place in one step, so that a
// reader, or a crash, finds either the old content or the new.
type Draft struct {
	*os.File
	target string
}

// abandonedAfter is how long a draft may go unwritten before it is taken for a killed process's.
const abandonedAfter = time.Hour

// NewDraft creates a Draft beside the file that path leads to, and removes abandoned ones.
func NewDraft(path string) (*Draft, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, prefix := filepath.Dir(path), "."+filepath.Base(path)+".evenpace-"
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if !strings.HasPrefix(other.Name(), prefix) {
			continue
		}
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(dir, other.Name()))
		}
	}
	file, err := os.CreateTemp(dir, prefix+"*")
	if err != nil {
		return nil, err
	}
	return &Draft{file, path}, nil
}

// Commit closes the draft and puts it in place. Call Sync first if the content must survive a power cut.
func (d *Draft) Commit() error {
	err := d.Close()
	if err == nil {
		err = os.Rename(d.Name(), d.target)
	}
	if err != nil {
		return errors.Join(err, os.Remove(d.Name()))
	}
	return nil
}

// Discard removes a draft that was not committed.
func (d *Draft) Discard() {
	if d.Close() == nil {
		_ = os.Remove(d.Name())
	}
}
