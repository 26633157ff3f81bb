// Package filestore lets the processes on one machine share their limits
// through a folder.
//
// Each scope's state is one file, which a process replaces while it holds the
// folder's lock. The operating system frees the lock of a process that dies,
// and a file is replaced by renaming, so a kill at any moment does no harm.
package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/evenpace-go/evenpace/throttle"
)

const (
	// lockName is never removed. If it were, two processes could each lock a file of that name.
	lockName = "evenpace.lock"
	// draftName is written only under the lock, so kills leave at most one behind.
	draftName = "evenpace.draft"
	// lockRetry is a few times as long as an update holds the lock.
	lockRetry = time.Millisecond

	privateFolder, privateFile = 0o700, 0o600
)

// Store is a throttle.Store on a local folder. It needs no closing.
type Store struct {
	dir string
	// turn is held around the folder's lock, so that goroutines queue and do not poll.
	turn    chan struct{}
	sweeper sweeper
}

var _ throttle.Store = (*Store)(nil)

// New returns a Store on dir, which it creates if need be. The folder must be on
// a local disk, and the processes that share it must run as one user.
func New(dir string) (*Store, error) {
	if dir == "" {
		return nil, errors.New("filestore: the folder's name is empty")
	}
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = prepare(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("filestore: %w", err)
	}
	return &Store{dir: dir, turn: make(chan struct{}, 1)}, nil
}

// prepare makes the folder and its lock, which shows at once whether this user may write there.
func prepare(dir string) error {
	if err := os.MkdirAll(dir, privateFolder); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, privateFile)
	if err != nil {
		return err
	}
	return lock.Close()
}

// Update implements throttle.Store, on the machine's clock. It calls change once.
func (s *Store) Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return fmt.Errorf("filestore: %w", err)
	}
	defer unlock()

	// Without its monotonic reading, which means nothing to another process.
	now, path := time.Now().Round(0), filepath.Join(s.dir, fileName(key))
	state, err := readState(path, now)
	if err != nil {
		return fmt.Errorf("filestore: %w", err)
	}
	if state, err = change(now, state); err != nil {
		return err
	}
	if err := s.replace(path, encode(state, now.Add(ttl))); err != nil {
		return fmt.Errorf("filestore: %w", err)
	}
	s.sweeper.step(s.dir, now)
	return nil
}

func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	if s.turn == nil {
		return nil, errors.New("the Store was not made by New")
	}
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	lock := flock.New(filepath.Join(s.dir, lockName), flock.SetPermissions(privateFile))
	_, err = lock.TryLockContext(ctx, lockRetry)
	// A cleaner of temporary files may have removed the folder.
	if errors.Is(err, fs.ErrNotExist) && prepare(s.dir) == nil {
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		<-s.turn
		return nil, err
	}
	return func() {
		_ = lock.Unlock()
		<-s.turn
	}, nil
}

// replace does not sync. A power cut can lose the state, which is then learnt again.
func (s *Store) replace(path string, content []byte) error {
	draft := filepath.Join(s.dir, draftName)
	// A new file, so that neither a link nor looser permissions are inherited.
	_ = os.Remove(draft)
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_EXCL|os.O_WRONLY, privateFile)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
