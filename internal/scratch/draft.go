package scratch

import (
	"errors"
	"os"
	"path/filepath"
)

// Draft is a private file that takes another's place in one step, so that a
// reader, or a crash, finds either the old content or the new.
type Draft struct {
	*os.File
	target string
}

// NewDraft creates a Draft beside the file that path leads to. Its name is
// fixed, so that a killed process leaves one at most: only one may be open for a path.
func NewDraft(path string) (*Draft, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	name := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".evenpace")
	// A new file, so that neither a link nor looser permissions are inherited.
	_ = os.Remove(name)
	file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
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
