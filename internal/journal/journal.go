// Package journal stores, durably, where each item of a batch job stands.
package journal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrLocked means that another run has the journal open.
var ErrLocked = errors.New("another run is using the journal")

// Records are keyed by a sequence number, not by id, so that a commit touches
// a few neighbouring pages however large the job is.
var (
	metaBucket    = []byte("evenpace")
	itemsBucket   = []byte("items")
	reserveBucket = []byte("reserve")
	versionKey    = []byte("version")
	jobKey        = []byte("job")
)

// reserveSize is the room set aside for the answers still due when the disk fills.
const reserveSize = 1 << 20

// Options adjust a Journal.
type Options struct {
	// Volatile skips fsync, for a journal that will not outlive the process.
	Volatile bool
	// MaxSize caps the file in bytes. Zero means no cap.
	MaxSize int
}

// Journal is safe for concurrent use.
type Journal struct {
	db      *bolt.DB
	writes  chan *write
	stopped chan struct{}
	// failure belongs to the goroutine that commits.
	failure error
}

// Open locks the journal at path, which it creates if need be.
func Open(path string, options Options) (*Journal, error) {
	j := &Journal{writes: make(chan *write, maxGroup), stopped: make(chan struct{})}
	err := guard(func() (err error) {
		j.db, err = bolt.Open(path, 0o600, &bolt.Options{
			Timeout: time.Millisecond, NoSync: options.Volatile, MaxSize: options.MaxSize, NoStatistics: true,
		})
		if err != nil {
			return err
		}
		return j.db.View(checkVersion)
	})
	if err != nil {
		if j.db != nil {
			_ = j.db.Close()
		}
		if errors.Is(err, bolterrors.ErrTimeout) {
			return nil, fmt.Errorf("%w %s", ErrLocked, path)
		}
		return nil, fmt.Errorf("cannot open the journal %s: %w", path, err)
	}
	go j.commitLoop()
	return j, nil
}

// guard turns into errors the panics and faults with which bbolt meets a damaged file.
func guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged (%v)", cause)
		}
	}()
	return read()
}

func checkVersion(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		if name, _ := tx.Cursor().First(); name != nil {
			return errors.New("it is another program's database")
		}
		return nil
	}
	if version := string(meta.Get(versionKey)); version != strconv.Itoa(Version) {
		return fmt.Errorf("it has format %s and this release reads format %d; upgrade evenpace", version, Version)
	}
	return nil
}

// Close releases the lock. No other call may be in progress.
func (j *Journal) Close() error {
	close(j.writes)
	<-j.stopped
	return j.db.Close()
}

// Job returns the zero Job until Begin has been called on the file.
func (j *Journal) Job() (job Job, err error) {
	err = j.view(func(tx *bolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			return json.Unmarshal(meta.Get(jobKey), &job)
		}
		return nil
	})
	return job, err
}

// Begin prepares for writing. No write may be in progress.
func (j *Journal) Begin(job Job) error {
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	err = j.db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{metaBucket, itemsBucket, reserveBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		if reserve := tx.Bucket(reserveBucket); reserve.Get(reserveBucket) == nil {
			if err := reserve.Put(reserveBucket, make([]byte, reserveSize)); err != nil {
				return err
			}
		}
		meta := tx.Bucket(metaBucket)
		return errors.Join(meta.Put(versionKey, []byte(strconv.Itoa(Version))), meta.Put(jobKey, encoded))
	})
	if err != nil {
		return writeError(err)
	}
	j.failure = nil
	// A new file survives a power cut only once its directory is synced. Not
	// every system can do that.
	if dir, err := os.Open(filepath.Dir(j.db.Path())); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

func (j *Journal) view(read func(*bolt.Tx) error) error {
	if err := guard(func() error { return j.db.View(read) }); err != nil {
		return fmt.Errorf("cannot read the journal: %w", err)
	}
	return nil
}

func seqKey(seq uint64) []byte { return binary.BigEndian.AppendUint64(nil, seq) }

// Get returns the record at seq, or the zero Record.
func (j *Journal) Get(seq uint64) (record Record, err error) {
	err = j.view(func(tx *bolt.Tx) error {
		if items := tx.Bucket(itemsBucket); items != nil {
			if encoded := items.Get(seqKey(seq)); encoded != nil {
				return json.Unmarshal(encoded, &record)
			}
		}
		return nil
	})
	return record, err
}

// Heading is the part of a Record that is cheap to read.
type Heading struct {
	Seq     uint64    `json:"-"`
	ID      string    `json:"id"`
	Outcome string    `json:"outcome"`
	Doubted time.Time `json:"doubted"`
}

// Headings yields every record's heading in order, and stops at an error.
func (j *Journal) Headings() iter.Seq2[Heading, error] {
	return func(yield func(Heading, error) bool) {
		for next := uint64(0); ; {
			headings, err := j.headingsFrom(next)
			if err != nil {
				yield(Heading{}, err)
			}
			if err != nil || len(headings) == 0 {
				return
			}
			for _, heading := range headings {
				if next = heading.Seq + 1; !yield(heading, nil) {
					return
				}
			}
		}
	}
}

// headingsFrom reads a page of headings, so that no transaction is open while the caller works.
func (j *Journal) headingsFrom(seq uint64) (headings []Heading, err error) {
	const page = 256
	err = j.view(func(tx *bolt.Tx) error {
		items := tx.Bucket(itemsBucket)
		if items == nil {
			return nil
		}
		cursor := items.Cursor()
		for key, encoded := cursor.Seek(seqKey(seq)); key != nil && len(headings) < page; key, encoded = cursor.Next() {
			heading := Heading{Seq: binary.BigEndian.Uint64(key)}
			if err := json.Unmarshal(encoded, &heading); err != nil {
				return err
			}
			headings = append(headings, heading)
		}
		return nil
	})
	return headings, err
}
