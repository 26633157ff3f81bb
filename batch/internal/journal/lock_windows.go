package journal

import (
	"errors"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// renamesOpenFiles says whether a file can be renamed, or replaced, while it is open.
const renamesOpenFiles = false

// lockedByte lies past any content, since a lock on Windows also bars reading.
// It is the byte that bbolt locks, so it also keeps out a release of format 1.
func lockedByte() *windows.Overlapped {
	return &windows.Overlapped{Offset: math.MaxUint32, OffsetHigh: math.MaxUint32}
}

func tryLock(file *os.File, exclusive bool) (locked bool, err error) {
	var how uint32 = windows.LOCKFILE_FAIL_IMMEDIATELY
	if exclusive {
		how |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	if err = windows.LockFileEx(windows.Handle(file.Fd()), how, 0, 1, 0, lockedByte()); errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlock(file *os.File) error {
	return windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}
