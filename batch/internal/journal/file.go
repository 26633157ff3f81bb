package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/evenpace-go/evenpace/internal/scratch"
)

// File is the Store at a path. The file is a header and then the log. Each
// record has a checksum, and the header has the log's length and a checksum of
// the whole. So damage is found when the file is opened, and another process
// can read it while a run writes.
type File string

// lockedFile is a file that this process alone may write.
type lockedFile struct {
	contents
	path    string
	options Options
	locks   []*flock.Flock
	// draft is what a file of format 1 was converted into, until Start puts it in that file's place.
	draft *scratch.Draft

	writes  chan *write
	stopped chan struct{}
	log     appender
	// syncFile makes what was written durable.
	syncFile func(*os.File) error
}

// Open implements Store.
func (path File) Open(options Options) (Writer, error) {
	j, err := openFile(string(path), options)
	if err != nil {
		return nil, err
	}
	return j, nil
}

func openFile(path string, options Options) (*lockedFile, error) {
	j := &lockedFile{path: path, options: options, writes: make(chan *write, maxGroup), stopped: make(chan struct{}), syncFile: syncData}
	if options.Volatile {
		j.syncFile = func(*os.File) error { return nil }
	}
	if err := j.open(); err != nil {
		_ = j.release()
		if errors.Is(err, ErrLocked) {
			return nil, fmt.Errorf("%w %s", ErrLocked, path)
		}
		return nil, openError(path, err)
	}
	go j.commitLoop()
	return j, nil
}

func openError(name string, err error) error {
	return fmt.Errorf("cannot open the journal %s: %w", name, err)
}

func (j *lockedFile) open() (err error) {
	if !j.options.Existing {
		if err := touch(j.path); err != nil {
			return err
		}
	}
	if j.path, err = filepath.EvalSymlinks(j.path); err != nil {
		return err
	}
	if err := j.lock(j.path); err != nil {
		return err
	}
	if j.file, err = os.OpenFile(j.path, os.O_RDWR, 0); err != nil {
		return err
	}
	if err := j.convertIfOld(); err != nil {
		return err
	}
	return j.load()
}

func touch(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func (j *lockedFile) lock(path string) error {
	lock, err := takeLock(path)
	if err == nil {
		j.locks = append(j.locks, lock)
	}
	return err
}

// Stop implements Writer. A file stays locked until Close.
func (j *lockedFile) Stop() error { return nil }

// Close implements Writer.
func (j *lockedFile) Close() error {
	close(j.writes)
	<-j.stopped
	return errors.Join(j.finish(), j.release())
}

func (j *lockedFile) release() (err error) {
	if j.draft != nil {
		j.draft.Discard()
	} else if j.file != nil {
		err = j.file.Close()
	}
	for _, lock := range j.locks {
		err = errors.Join(err, lock.Unlock())
	}
	return err
}

// syncDir makes a new name survive a power cut. Not every system can do that.
func syncDir(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
