package journal

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

func begin(t *testing.T, options Options) (*Journal, string) {
	path := filepath.Join(t.TempDir(), "journal")
	j, err := Open(path, options)
	require.NoError(t, err)
	require.NoError(t, j.Begin(Job{Name: "test"}))
	return j, path
}

func TestASecondOpenIsRefused(t *testing.T) {
	j, path := begin(t, Options{})
	_, err := Open(path, Options{})
	assert.ErrorIs(t, err, ErrLocked)
	require.NoError(t, j.Close())
}

func TestAFullDiskRefusesIntentsAndKeepsAnswers(t *testing.T) {
	j, path := begin(t, Options{MaxSize: 4 << 20, Volatile: true})
	var workers sync.WaitGroup
	var next, intended atomic.Uint64
	for range 256 {
		workers.Go(func() {
			for {
				seq := next.Add(1)
				record := Record{ID: strconv.FormatUint(seq, 10), Outcome: "unknown"}
				if j.Intend(seq, record) != nil {
					return
				}
				intended.Add(1)
				record.Outcome, record.Body = "done", bytes.Repeat([]byte("x"), 2000)
				assert.NoError(t, j.Settle(seq, record))
			}
		})
	}
	workers.Wait()
	require.NoError(t, j.Close())

	j, err := Open(path, Options{})
	require.NoError(t, err)
	defer j.Close()
	stored := uint64(0)
	for heading, err := range j.Headings() {
		require.NoError(t, err)
		require.Equal(t, "done", heading.Outcome)
		stored++
	}
	assert.Greater(t, stored, uint64(256))
	assert.Equal(t, intended.Load(), stored)
}

func TestOtherFilesAreRefused(t *testing.T) {
	j, path := begin(t, Options{})
	require.NoError(t, j.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) }))
	require.NoError(t, j.Close())
	_, err := Open(path, Options{})
	assert.ErrorContains(t, err, "it has format 2")

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, content := range [][]byte{[]byte("not a journal"), whole[:4*os.Getpagesize()]} {
		path := filepath.Join(t.TempDir(), "journal")
		require.NoError(t, os.WriteFile(path, content, 0o600))
		_, err = Open(path, Options{})
		assert.ErrorContains(t, err, "cannot open the journal")
	}
}
