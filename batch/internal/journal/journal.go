// Package journal stores, durably, where each item of a batch job stands.
//
// The file is a header and then a log that only grows. Each record in the log
// has a checksum, and the header has the log's length and a checksum of the
// whole. So damage is found when the file is opened, and another process can
// read it while a run writes.
package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// ErrLocked means that another run has the journal open.
var ErrLocked = errors.New("another run is using the journal")

// Options adjust a Journal.
type Options struct {
	// Existing makes it an error if there is no journal yet.
	Existing bool
	// Volatile skips fsync, for a journal that will not outlive the process.
	Volatile bool
	// MaxSize caps the file in bytes, as a full disk would. Zero means no cap.
	MaxSize int64
}

// Journal is a journal that this process alone may write. Its writes are safe
// for concurrent use.
type Journal struct {
	Contents
	path    string
	options Options
	// old is the locked file of format 1 that Contents was converted from, if any.
	old *os.File
	// draft names the converted file until Begin puts it in the old one's place.
	draft string

	writes  chan *write
	stopped chan struct{}
	log     appender
}

// Open locks and checks the journal at path, which it creates if need be. It
// changes nothing in it before Begin.
func Open(path string, options Options) (*Journal, error) {
	j := &Journal{path: path, options: options, writes: make(chan *write, maxGroup), stopped: make(chan struct{})}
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

func openError(path string, err error) error {
	return fmt.Errorf("cannot open the journal %s: %w", path, err)
}

func (j *Journal) open() (err error) {
	flags := os.O_RDWR | os.O_CREATE
	if j.options.Existing {
		flags = os.O_RDWR
	}
	if j.file, err = openLocked(j.path, flags); err != nil {
		return err
	}
	if j.path, err = filepath.EvalSymlinks(j.path); err != nil {
		return err
	}
	if err := j.convertIfOld(); err != nil {
		return err
	}
	return j.load()
}

const (
	// lockPatience outlasts the instant for which Inspect takes the lock to see if it is free.
	lockPatience = 250 * time.Millisecond
	lockPause    = 10 * time.Millisecond
)

func openLocked(path string, flags int) (*os.File, error) {
	for range lockPatience / lockPause {
		file, err := os.OpenFile(path, flags, 0o600)
		if err != nil {
			return nil, err
		}
		locked, err := tryLock(file, true)
		// A migration may have put another file at the path since it was opened.
		if locked && isAt(file, path) {
			return file, nil
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		time.Sleep(lockPause)
	}
	return nil, ErrLocked
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	named, _ := os.Stat(path)
	return err == nil && os.SameFile(opened, named)
}

// Close releases the lock. No other call may be in progress.
func (j *Journal) Close() error {
	close(j.writes)
	<-j.stopped
	return errors.Join(j.finish(), j.release())
}

func (j *Journal) release() (err error) {
	if j.file != nil {
		err = j.file.Close()
	}
	if j.draft != "" {
		_ = os.Remove(j.draft)
	}
	if j.old != nil {
		_ = j.old.Close()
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
