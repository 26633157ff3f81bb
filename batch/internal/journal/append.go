package journal

import (
	"errors"
	"syscall"
)

// The reserve is zeros past the end of the log: disk that no other program can
// take, for the answers that are still due when the disk fills.
const (
	leastReserve = 256 << 10
	// mostOwed bounds the room owed to intents, since one that is tried again is counted again.
	mostOwed = 32 << 20
	// reserveStep is how much the file grows at a time. A sync that changes no size is cheaper.
	reserveStep = 256 << 10
)

var zeros [reserveStep]byte

// appender is the state of writing. After Start it belongs to the goroutine that commits.
type appender struct {
	// ready says that the file has a header, and nothing but the reserve past its log.
	ready bool
	size  int64
	// owed is the room that the answers to stored intents will need.
	owed    int64
	failure error
	// jobAt is the place of the latest Job.
	jobAt int64

	pending frames
	placed  []int64
}

// prepare gives the file a header of this version, and drops what a crash left past the log.
func (j *lockedFile) prepare() error {
	if j.log.ready {
		return nil
	}
	if j.written == start {
		if _, err := j.file.WriteAt(start.header(), 0); err != nil {
			// Part of a header would be damage, where an empty file is a new journal.
			return errors.Join(err, j.file.Truncate(0))
		}
	}
	if err := j.file.Truncate(j.written.end); err != nil {
		return err
	}
	// The log is synced before the header promises it.
	if err := j.sync(); err != nil {
		return err
	}
	if _, err := j.file.WriteAt(j.written.header(), 0); err != nil {
		return err
	}
	syncDir(j.path)
	j.log.ready, j.log.size = true, j.written.end
	return nil
}

// append makes the pending frames durable, with that much room left after them.
func (j *lockedFile) append(reserve int64) error {
	log := &j.log
	if !log.ready {
		return errors.New("no run has begun")
	}
	for reserve > 0 && log.size < log.pending.to.end+reserve {
		if err := j.writeAt(zeros[:], log.size); err != nil {
			return err
		}
		log.size += reserveStep
	}
	if err := j.writeAt(log.pending.bytes, log.pending.from.end); err != nil {
		return err
	}
	if err := j.sync(); err != nil {
		return err
	}
	// Written after the sync, the header never promises what a power cut could lose.
	return j.writeAt(log.pending.to.header(), 0)
}

func (j *lockedFile) writeAt(b []byte, at int64) error {
	if j.options.MaxSize > 0 && at+int64(len(b)) > j.options.MaxSize {
		return syscall.ENOSPC
	}
	_, err := j.file.WriteAt(b, at)
	return err
}

func (j *lockedFile) sync() error { return j.syncFile(j.file) }

// finish leaves a signpost, gives back the reserve, and syncs the last header.
func (j *lockedFile) finish() error {
	if !j.log.ready {
		return nil
	}
	if j.log.failure == nil {
		// Without it, the Job is only slower to find.
		_ = j.commit([]*write{{kind: signpostFrame, payload: order.AppendUint64(nil, uint64(j.log.jobAt))}}, false)
	}
	return writeError(errors.Join(j.writeAt(j.written.header(), 0), j.file.Truncate(j.written.end), j.sync()))
}
