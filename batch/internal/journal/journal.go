// Package journal stores, durably, where each item of a batch job stands.
//
// A journal is a log that only grows. [File] keeps it on disk, for one process
// at a time. [Shared] keeps it in a database, for any number of workers.
// FORMAT.md describes what is stored.
package journal

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// Store is where one job's journal is kept.
type Store interface {
	// Open checks the journal, which it creates if need be. It changes no record.
	Open(Options) (Writer, error)
	// Inspect lets look read the journal as it stands, even while runs write
	// it. running says whether one has it open.
	Inspect(look func(r Reader, running bool) error) error
	// Neighbours returns the other jobs that are kept beside this one.
	Neighbours() ([]Neighbour, error)
}

// Options adjust Open.
type Options struct {
	// Existing makes it an error, which matches fs.ErrNotExist, if there is no journal yet.
	Existing bool
	// Alone fails with ErrLocked while a worker is running, as a file always does.
	Alone bool
	// Volatile skips fsync, for a file that will not outlive the process.
	Volatile bool
	// MaxSize caps a file in bytes, as a full disk would. Zero means no cap.
	MaxSize int64
}

// Reader reads a journal. What it shows changes only between a Writer's Start and Stop.
type Reader interface {
	// Head returns the latest Job and Note. The Job is zero until a run has started.
	Head() (Job, Note)
	// Get returns the record at a place.
	Get(at int64) (Record, error)
	// Records yields the latest record of every item, and stops at an error. A
	// record's Body and Evidence are good only until the next. Call it before Start or after Stop.
	Records() iter.Seq2[Record, error]
	// Changes yields, likewise, every record that was stored from one [Crew.End] to another. Zero is the beginning.
	Changes(from, to int64) iter.Seq2[Change, error]
	// Crew says who is at work, and how far they have come.
	Crew() Crew
}

// Writer is an open journal. Between Start and Stop it is safe for concurrent use.
type Writer interface {
	Reader
	// Start stores the Job that amend returns. If another worker stores one
	// first, amend is asked again. Once ctx has ended, writes soon give up on
	// a database that is away.
	Start(ctx context.Context, amend func(stored Job) (Job, error), note Note) error
	// Tell replaces the note. It does not wait for a database.
	Tell(Note)
	// Intend stores, all or none, the records of a request that is about to
	// leave. The request may leave only if it returns nil. It fails with
	// ErrTaken once [Crew.Intents] has reached before.
	Intend(before int64, records ...*Record) error
	// Settle stores records, all or none, and returns once they are durable. On
	// a full disk it may shorten their bodies.
	Settle(records ...*Record) error
	// Stop ends what Start began. No write may be in progress.
	Stop() error
	// Close stops, and releases the journal.
	Close() error
}

// Change is a record, and the place of the one that it replaced, or zero.
type Change struct {
	Record
	Replaced int64
}

// Crew describes a journal's workers at one moment.
type Crew struct {
	// Shared says that other processes may write the journal too.
	Shared bool
	// Self is this worker's id, and Others are the rest whose leases hold, in ascending order.
	Self   uint64
	Others []uint64
	// End is where the log ends, and Intents a count that rises with each stored intent.
	End, Intents int64
	// Away is why the database cannot be reached, if it cannot.
	Away error
}

// Has says whether a worker is one of the Others.
func (c Crew) Has(worker uint64) bool { return slices.Contains(c.Others, worker) }

var (
	// ErrLocked means that another run has the journal open.
	ErrLocked = errors.New("another run is using the journal")
	// ErrDamaged means that the journal fails a check, so that none of it can be trusted.
	ErrDamaged = errors.New("it is damaged")
	// ErrOtherWork means that the job's workers have another [Job.Pact].
	ErrOtherWork = errors.New("the job's other workers have another input, target or account")
	// ErrTaken means that nothing was stored, because another write came first or the database is away.
	ErrTaken = errors.New("another write came first")
	// ErrLapsed means that an intent was stored, but so slowly that the worker's lease may have lapsed.
	ErrLapsed = errors.New("the worker's lease may have lapsed")
)
