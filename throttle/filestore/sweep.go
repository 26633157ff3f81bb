package filestore

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const (
	sweepEvery = 10 * time.Minute
	// sweepStep is how many files one update looks at, which keeps the lock short in a full folder.
	sweepStep = 16
)

// sweeper removes expired files, a few at each update. It runs under the folder's lock.
type sweeper struct {
	unseen   []string
	listedAt time.Time
}

// step ignores errors: a file that is left is met again in the next round.
func (s *sweeper) step(dir string, now time.Time) {
	if len(s.unseen) == 0 && now.Sub(s.listedAt).Abs() >= sweepEvery {
		s.unseen, s.listedAt = stateFiles(dir), now
	}
	step := min(sweepStep, len(s.unseen))
	for _, path := range s.unseen[:step] {
		if state, err := readState(path, now); state == nil && err == nil {
			_ = os.Remove(path)
		}
	}
	s.unseen = s.unseen[step:]
}

// stateFiles are shuffled, so that short runs do not all look at the same few.
func stateFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() && stateName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	rand.Shuffle(len(paths), func(i, j int) { paths[i], paths[j] = paths[j], paths[i] })
	return paths
}
