package journal

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	// lockPatience outlasts the instant for which Inspect takes the lock to see if it is free.
	lockPatience = 250 * time.Millisecond
	lockPause    = 10 * time.Millisecond
)

// locksBeside says that the lock is a file of its own, because a locked file cannot be read.
const locksBeside = runtime.GOOS == "windows"

func lockOf(path string) *flock.Flock {
	if locksBeside {
		return flock.New(path + ".lock")
	}
	return flock.New(path, flock.SetFlag(os.O_RDONLY))
}

// takeLock locks a file that exists.
func takeLock(path string) (*flock.Flock, error) {
	lock := lockOf(path)
	for range lockPatience / lockPause {
		locked, err := lock.TryLock()
		// A migration may have put another file at the path since it was opened.
		if locked && isInPlace(lock) {
			return lock, nil
		}
		if err = errors.Join(err, lock.Unlock()); err != nil {
			return nil, err
		}
		time.Sleep(lockPause)
	}
	return nil, ErrLocked
}

func isInPlace(lock *flock.Flock) bool {
	opened, err := lock.Stat()
	named, _ := os.Stat(lock.Path())
	return err == nil && os.SameFile(opened, named)
}

func isLocked(path string) (bool, error) {
	lock := lockOf(path)
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, lock.Unlock())
}
