// Package journaltest has the suite that every journal.Store must pass, and a
// database in memory for tests in virtual time.
package journaltest

import (
	"bytes"
	"context"
	"io/fs"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Database holds shared journals in memory. The zero value is ready to use.
type Database struct {
	// Latency is how long each half of a round trip takes.
	Latency time.Duration

	mu   sync.Mutex
	jobs map[string]*job
}

type job struct {
	entries [][]byte
	leases  map[uint64]time.Time
	label   []byte
}

// Link is one process's way to a job. It implements journal.Log.
type Link struct {
	db   *Database
	name string
	// cut says that calls fail, and deaf that they take effect first.
	cut, deaf bool
}

// Link returns a new Link to the job with that name.
func (db *Database) Link(name string) *Link { return &Link{db: db, name: name} }

// Store is the journal at the Link's end.
func (l *Link) Store() journal.Store { return journal.Shared{Log: l} }

// Break makes calls fail until Mend. If afterEffect is set, only their answers are lost.
func (l *Link) Break(afterEffect bool) { l.set(!afterEffect, afterEffect) }

// Mend undoes Break.
func (l *Link) Mend() { l.set(false, false) }

func (l *Link) set(cut, deaf bool) {
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	l.cut, l.deaf = cut, deaf
}

// Rewind drops the job's last entries, as restoring an older copy does.
func (l *Link) Rewind(entries int) {
	_ = l.do(func(j *job) { j.entries = j.entries[:len(j.entries)-entries] })
}

func (l *Link) do(action func(*job)) error {
	time.Sleep(l.db.Latency)
	defer time.Sleep(l.db.Latency)
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	if !l.cut {
		action(l.db.jobs[l.name])
	}
	if l.cut || l.deaf {
		return journal.ErrAway
	}
	return nil
}

func (l *Link) String() string { return l.name }

// Find implements journal.Log.
func (l *Link) Find(_ context.Context, create bool) error {
	missing := false
	err := l.do(func(j *job) {
		if missing = j == nil && !create; j == nil && create {
			if l.db.jobs == nil {
				l.db.jobs = map[string]*job{}
			}
			l.db.jobs[l.name] = &job{leases: map[uint64]time.Time{}}
		}
	})
	if missing {
		return fs.ErrNotExist
	}
	return err
}

// Visit implements journal.Log.
func (l *Link) Visit(_ context.Context, worker uint64, entry []byte) (found journal.Visit, err error) {
	err = l.do(func(j *job) {
		for other, ends := range j.leases {
			if time.Now().Before(ends) {
				found.Live = append(found.Live, other)
			}
		}
		if found.Seen = int64(len(j.entries)); worker != 0 {
			j.leases[worker] = time.Now().Add(journal.Lease)
		}
		if entry != nil {
			j.entries = append(j.entries, bytes.Clone(entry))
		}
		found.Entries = int64(len(j.entries))
	})
	return found, err
}

// Read implements journal.Log.
func (l *Link) Read(_ context.Context, first, last int64, each func(int64, []byte) error) error {
	var entries [][]byte
	err := l.do(func(j *job) { entries = j.entries[first-1 : last] })
	for i := 0; err == nil && i < len(entries); i++ {
		err = each(first+int64(i), entries[i])
	}
	return err
}

// Leave implements journal.Log.
func (l *Link) Leave(_ context.Context, worker uint64) error {
	return l.do(func(j *job) { delete(j.leases, worker) })
}

// Label implements journal.Log.
func (l *Link) Label(_ context.Context, label []byte) error {
	return l.do(func(j *job) { j.label = label })
}

// Others implements journal.Log.
func (l *Link) Others(_ context.Context, each func(string, []byte, journal.Log)) error {
	return l.do(func(*job) {
		for name, j := range l.db.jobs {
			if name != l.name && j.label != nil {
				each(name, j.label, l.db.Link(name))
			}
		}
	})
}
