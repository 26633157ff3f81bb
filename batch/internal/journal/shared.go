package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Lease is how long a worker counts as live after the database last heard from it.
const Lease = 15 * time.Second

const (
	// firstTimeout bounds one call to the database. It doubles after each call that runs out of it, so that a slow link still gets through.
	firstTimeout, longestTimeout = 5 * time.Second, time.Minute
	// openPatience lets a worker that starts during a restart of the database outlast it.
	openPatience = 10 * time.Second
	retryPause   = 250 * time.Millisecond
)

// ErrAway marks an error from a Log that waiting may cure.
var ErrAway = errors.New("the database is away")

// Log is a database's part in a shared journal: entries that are numbered from
// 1 with no gap, and a lease for each worker, on the database's clock.
type Log interface {
	fmt.Stringer
	// Find looks for the job, and makes it if asked to. Its error matches fs.ErrNotExist if there is none.
	Find(ctx context.Context, create bool) error
	// Visit durably renews a worker's lease, unless worker is zero, and with it appends an entry, unless that is nil.
	Visit(ctx context.Context, worker uint64, entry []byte) (Visit, error)
	// Read passes on some of the entries from first to last, in order. An entry is good only until the next.
	Read(ctx context.Context, first, last int64, each func(number int64, entry []byte) error) error
	// Leave ends a worker's lease.
	Leave(ctx context.Context, worker uint64) error
	// Label keeps a copy of the Job where Others finds it without reading the log.
	Label(ctx context.Context, label []byte) error
	// Others passes on every other job that has a label.
	Others(ctx context.Context, each func(name string, label []byte, log Log)) error
}

// Visit is what a worker finds in the database.
type Visit struct {
	// Live are the workers whose leases held when the log had Seen entries.
	Live []uint64
	Seen int64
	// Entries is the log's length, and so the number of the entry that was appended, if one was.
	Entries int64
}

// Shared is the Store in a database.
type Shared struct{ Log Log }

// follower keeps a mirror up to date. Apart from crew, it belongs to one goroutine at a time.
type follower struct {
	*mirror
	log     Log
	timeout time.Duration
	self    uint64
	crew    atomic.Pointer[Crew]
	// verdicts are those on this worker's latest entry.
	verdicts []verdict
}

// Open implements Store.
func (s Shared) Open(options Options) (Writer, error) {
	f, err := s.follow(!options.Existing)
	if err != nil {
		return nil, err
	}
	w := &worker{follower: f, alone: options.Alone}
	if err := w.checkAlone(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return w, nil
}

// Inspect implements Store.
func (s Shared) Inspect(look func(r Reader, running bool) error) error {
	f, err := s.follow(false)
	if err != nil {
		return err
	}
	return errors.Join(look(f, len(f.Crew().Others) > 0), f.close())
}

func (s Shared) follow(create bool) (*follower, error) {
	m, err := newMirror()
	if err != nil {
		return nil, openError(s.Log.String(), err)
	}
	f := &follower{mirror: m, log: s.Log, timeout: firstTimeout}
	f.crew.Store(&Crew{Shared: true})
	if err := outlast(openPatience, func() error {
		if err := f.call(func(ctx context.Context) error { return f.log.Find(ctx, create) }); err != nil {
			return err
		}
		return f.visit(0, nil)
	}); err != nil {
		return nil, errors.Join(openError(s.Log.String(), err), f.close())
	}
	return f, nil
}

// outlast tries again while the database is away, for that long after the first failure.
func outlast(patience time.Duration, try func() error) error {
	err := try()
	for giveUp := time.Now().Add(patience); errors.Is(err, ErrAway) && time.Now().Before(giveUp); err = try() {
		time.Sleep(retryPause)
	}
	return err
}

// Crew implements Reader.
func (f *follower) Crew() Crew { return *f.crew.Load() }

func (f *follower) call(database func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), f.timeout)
	defer cancel()
	err := database(ctx)
	if err != nil && ctx.Err() != nil {
		f.timeout = min(2*f.timeout, longestTimeout)
		return fmt.Errorf("%w: it did not answer in time", ErrAway)
	}
	return err
}

// visit is Log.Visit, after which the mirror has every entry up to this one, and Crew describes that moment.
func (f *follower) visit(worker uint64, entry []byte) error {
	var found Visit
	if err := f.call(func(ctx context.Context) (err error) {
		found, err = f.log.Visit(ctx, worker, entry)
		return err
	}); err != nil {
		return err
	}
	take := func(number int64, entry []byte) error {
		if number != f.entries+1 {
			return damage(errors.New("it has lost records, as a database that was restored from an older copy does"))
		}
		author, verdicts, err := f.takeEntry(entry)
		if author == f.self && verdicts != nil {
			f.verdicts = verdicts
		}
		if number > found.Seen {
			found.Live = append(found.Live, author)
		}
		return err
	}
	// Our own entry need not be read back.
	toRead := found.Entries
	if entry != nil {
		toRead--
	}
	for f.entries < toRead {
		had := f.entries
		if err := f.call(func(ctx context.Context) error { return f.log.Read(ctx, had+1, toRead, take) }); err != nil {
			return err
		} else if f.entries == had {
			return take(0, nil)
		}
	}
	if entry != nil || found.Entries < f.entries {
		if err := take(found.Entries, entry); err != nil {
			return err
		}
	}
	slices.Sort(found.Live)
	crew := f.contents.Crew()
	crew.Shared, crew.Self = true, f.self
	crew.Others = slices.DeleteFunc(slices.Compact(found.Live), func(worker uint64) bool { return worker == f.self })
	f.crew.Store(&crew)
	return nil
}
