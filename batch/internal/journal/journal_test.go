package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func begin(t *testing.T, options Options) (*lockedFile, string) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := openFile(path, options)
	require.NoError(t, err)
	require.NoError(t, j.begin(Job{Name: "test"}))
	return j, path
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func fixture(t *testing.T, name string) []byte {
	unpacked, err := gzip.NewReader(bytes.NewReader(contentOf(t, filepath.Join("..", "..", "testdata", name))))
	require.NoError(t, err)
	content, err := io.ReadAll(unpacked)
	require.NoError(t, err)
	return content
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "journal")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// recordsAt opens a journal and returns its records by id, without their places.
func recordsAt(path string) (map[string]Record, error) {
	j, err := openFile(path, Options{})
	if err != nil {
		return nil, err
	}
	defer j.Close()
	records := map[string]Record{}
	for record, err := range j.Records() {
		if err != nil {
			return nil, err
		}
		record.At, record.Body = 0, bytes.Clone(record.Body)
		records[record.ID] = record
	}
	return records, nil
}

func (j *lockedFile) begin(job Job) error {
	return j.Start(context.Background(), func(Job) (Job, error) { return job, nil }, Note{})
}

func TestAFileHasOneWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, path := begin(t, Options{})
		_, err := openFile(path, Options{})
		assert.ErrorIs(t, err, ErrLocked)
		require.NoError(t, j.Close())
		_, err = recordsAt(path)
		assert.NoError(t, err)
	})
}

func TestAWriteReturnsOnlyOnceItIsSynced(t *testing.T) {
	j, path := begin(t, Options{})
	defer j.Close()
	var durable []byte
	j.syncFile = func(*os.File) error {
		durable = contentOf(t, path)
		return nil
	}
	require.NoError(t, j.Intend(math.MaxInt64, &Record{ID: "a"}))
	records, err := recordsAt(fileOf(t, durable))
	require.NoError(t, err)
	assert.Contains(t, records, "a")

	j.syncFile = func(*os.File) error { return syscall.EIO }
	assert.ErrorIs(t, j.Intend(math.MaxInt64, &Record{ID: "b"}), syscall.EIO)
}

// No test can cut the power, but the system refuses to sync a pipe.
func TestASyncReachesTheSystem(t *testing.T) {
	in, out, err := os.Pipe()
	require.NoError(t, err)
	assert.Error(t, syncData(in))
	require.NoError(t, errors.Join(in.Close(), out.Close()))
}

func TestAClosedFileNamesItsJobWithoutItsLog(t *testing.T) {
	j, path := begin(t, Options{})
	require.NoError(t, j.begin(Job{Name: "later"}))
	require.NoError(t, j.Close())
	content := contentOf(t, path)
	content[headerSize] ^= 1
	assert.Equal(t, "later", jobAt(fileOf(t, content)).Name)
}

func TestAFullDiskRefusesIntentsAndKeepsAnswers(t *testing.T) {
	// The disk has room for every worker's first intent, however they are grouped.
	for packSize, inFlight := range map[int]int{1: 256, 100: 64} {
		j, path := begin(t, Options{MaxSize: 4 << 20, Volatile: true})
		var workers sync.WaitGroup
		var next, intended atomic.Int64
		for range inFlight {
			workers.Go(func() {
				for {
					pack := make([]*Record, packSize)
					for i := range pack {
						pack[i] = &Record{ID: strconv.FormatInt(next.Add(1), 10), Outcome: Unknown}
					}
					if j.Intend(math.MaxInt64, pack...) != nil {
						return
					}
					intended.Add(int64(packSize))
					for _, record := range pack {
						record.Outcome, record.Body = Done, bytes.Repeat([]byte("x"), 2000)
					}
					assert.NoError(t, j.Settle(pack...))
				}
			})
		}
		workers.Wait()
		require.NoError(t, j.Close())

		records, err := recordsAt(path)
		require.NoError(t, err)
		for _, record := range records {
			require.Equal(t, Done, record.Outcome)
		}
		assert.Greater(t, len(records), 256)
		assert.EqualValues(t, intended.Load(), len(records))
	}
}

func TestADiskThatFillsAsTheJournalIsMadeSpoilsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := openFile(path, Options{MaxSize: 4096})
	require.NoError(t, err)
	assert.ErrorContains(t, j.begin(Job{Name: "test"}), "cannot write the journal")
	assert.Error(t, j.Intend(math.MaxInt64, &Record{ID: "a"}))
	require.NoError(t, j.Close())

	for _, path := range []string{path, fileOf(t, fixture(t, "journal-v1-unborn.db.gz"))} {
		j, err = openFile(path, Options{})
		require.NoError(t, err)
		require.NoError(t, j.begin(Job{Name: "test"}))
		require.NoError(t, j.Close())
	}
}

// twoPacks returns a journal, and its content from before the second pack.
func twoPacks(t *testing.T) (whole, before []byte) {
	j, path := begin(t, Options{Volatile: true})
	require.NoError(t, j.Intend(math.MaxInt64, &Record{ID: "a"}, &Record{ID: "b"}))
	before = contentOf(t, path)[:j.written.end]
	require.NoError(t, j.Intend(math.MaxInt64, &Record{ID: "c"}, &Record{ID: "d"}))
	whole = contentOf(t, path)[:j.written.end]
	require.NoError(t, j.Close())
	return whole, before
}

func TestEveryFlippedBitAndEveryCutIsDamage(t *testing.T) {
	whole, _ := twoPacks(t)
	path := fileOf(t, nil)
	damaged := func(content []byte, what ...any) {
		require.NoError(t, os.WriteFile(path, content, 0o600))
		_, err := recordsAt(path)
		require.ErrorIs(t, err, ErrDamaged, what...)
	}
	for at := range whole {
		for bit := at % 2; bit < 8; bit += 2 {
			flipped := bytes.Clone(whole)
			flipped[at] ^= 1 << bit
			damaged(flipped, "bit %d of byte %d", bit, at)
		}
		if at > 0 {
			damaged(whole[:at], "cut to %d bytes", at)
		}
	}
}

func TestRecordsThatAreEachSoundMustStillAddUp(t *testing.T) {
	whole, _ := twoPacks(t)
	var records []frame
	var places []int64
	_, err := scan(bytes.NewReader(whole), start, int64(len(whole)), func(f frame, before mark) bool {
		if f.kind() == recordFrame {
			records, places = append(records, bytes.Clone(f)), append(places, before.end)
		}
		return true
	})
	require.NoError(t, err)
	copy(whole[places[1]:], records[0])
	_, err = recordsAt(fileOf(t, whole))
	assert.ErrorIs(t, err, ErrDamaged)
}

func TestAWriteCutByACrashCountsWhollyOrNotAtAll(t *testing.T) {
	whole, before := twoPacks(t)
	for end := len(before); end <= len(whole); end++ {
		// The header is still the one from before the write, and the reserve follows.
		path := fileOf(t, slices.Concat(before, whole[len(before):end], make([]byte, 100)))
		records, err := recordsAt(path)
		require.NoError(t, err)
		if end == len(whole) {
			require.Len(t, records, 4)
		} else {
			require.Len(t, records, 2, "cut at %d of %d", end, len(whole))
		}

		j, err := openFile(path, Options{Volatile: true})
		require.NoError(t, err)
		require.NoError(t, j.begin(j.Job))
		require.NoError(t, j.Intend(math.MaxInt64, &Record{ID: "e"}))
		require.NoError(t, j.Close())
		resumed, err := recordsAt(path)
		require.NoError(t, err)
		require.Len(t, resumed, len(records)+1)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	header := start.header()[:headerSize-frameTail]
	header[len(magic)+3] = 4
	_, err := openFile(fileOf(t, order.AppendUint32(header, checksum(header))), Options{})
	assert.ErrorContains(t, err, "it has format 4")
	assert.NotErrorIs(t, err, ErrDamaged)

	_, err = openFile(fileOf(t, []byte("not a journal")), Options{})
	assert.ErrorContains(t, err, "does not begin as a journal does")
	_, err = openFile(filepath.Join(t.TempDir(), "journal"), Options{Existing: true})
	assert.ErrorIs(t, err, os.ErrNotExist)
}
