package journaltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// Place returns the Store of a job. Jobs from one Place are neighbours.
type Place func(name string) journal.Store

// Run checks what every Store promises. newPlace returns a Place that has no jobs.
func Run(t *testing.T, newPlace func(*testing.T) Place) {
	for name, test := range map[string]func(*testing.T, Place){
		"a record keeps every field":          testEveryField,
		"a missing journal is not made":       testMissing,
		"an onlooker sees a run":              testOnlooker,
		"intents stop at their bound":         testIntentBound,
		"changes come in order":               testChanges,
		"writes from many goroutines":         testManyWriters,
		"a refused start changes nothing":     testRefusedStart,
		"neighbours are found, open or ended": testNeighbours,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPlace(t)) })
	}
}

// RunShared checks what a Store promises to several workers at once.
func RunShared(t *testing.T, newPlace func(*testing.T) Place) {
	t.Run("each item has one winner", func(t *testing.T) { testOneWinner(t, newPlace(t)) })
	t.Run("workers must agree", func(t *testing.T) { testPact(t, newPlace(t)) })
	t.Run("the first job holds", func(t *testing.T) { testFirstJob(t, newPlace(t)) })
}

// Unbounded is Intend's argument for no bound.
const Unbounded = math.MaxInt64

// Open opens a journal until the test ends, or until it is closed.
func Open(t testing.TB, store journal.Store) journal.Writer {
	w, err := store.Open(journal.Options{})
	require.NoError(t, err)
	once := closedOnce{w, sync.OnceValue(w.Close)}
	t.Cleanup(func() { _ = once.Close() })
	return once
}

type closedOnce struct {
	journal.Writer
	close func() error
}

func (w closedOnce) Close() error { return w.close() }

// As amends a Job by replacing it.
func As(job journal.Job) func(journal.Job) (journal.Job, error) {
	return func(journal.Job) (journal.Job, error) { return job, nil }
}

// Start opens a journal, and starts a run.
func Start(t testing.TB, store journal.Store) journal.Writer {
	w := Open(t, store)
	require.NoError(t, w.Start(t.Context(), As(journal.Job{Name: "test"}), journal.Note{}))
	return w
}

// Records returns what an onlooker finds, by id.
func Records(t testing.TB, store journal.Store) map[string]journal.Record {
	records := map[string]journal.Record{}
	require.NoError(t, store.Inspect(func(r journal.Reader, _ bool) error {
		for record, err := range r.Records() {
			require.NoError(t, err)
			require.NotContains(t, records, record.ID)
			record.Body, record.Evidence = bytes.Clone(record.Body), bytes.Clone(record.Evidence)
			records[record.ID] = record
		}
		return nil
	}))
	return records
}

// FullRecord has something in every field.
func FullRecord() journal.Record {
	return journal.Record{
		ID: "é", Derived: true, Content: [16]byte{1, 15: 2}, Outcome: journal.Rejected, Attempts: 300, Key: "key",
		Pack: journal.Seat{Size: 500, Index: 499, Wrapper: 1 << 31}, Doubted: time.Unix(1e9, 7).UTC(),
		Edited: true, Resolved: true, Absent: true, Worker: 1 << 34, Held: true, Doubtful: true,
		Status: 422, Body: []byte("\x00\xff body"), Truncated: true, Reason: "why", Evidence: []byte("Location: /7"),
		Picks: map[string]json.RawMessage{"id": []byte("12345678901234567890"), "name": []byte(`"x"`)},
	}
}

func testEveryField(t *testing.T, place Place) {
	w, first, record := Start(t, place("job")), journal.Record{ID: "é"}, FullRecord()
	require.NoError(t, w.Intend(Unbounded, &first))
	record.At, record.Body = first.At, bytes.Repeat(record.Body, 150_000)
	require.NoError(t, w.Settle(&record))
	got, err := w.Get(record.At)
	require.NoError(t, err)
	assert.Equal(t, record, got)
	require.NoError(t, w.Close())
	assert.Equal(t, map[string]journal.Record{"é": record}, Records(t, place("job")))
}

func testMissing(t *testing.T, place Place) {
	for range 2 {
		_, err := place("missing").Open(journal.Options{Existing: true})
		assert.ErrorIs(t, err, fs.ErrNotExist)
		assert.ErrorIs(t, place("missing").Inspect(nil), fs.ErrNotExist)
		require.NoError(t, Start(t, place("other")).Close())
	}
}

func testOnlooker(t *testing.T, place Place) {
	w, note := Start(t, place("job")), journal.Note{Items: 7, Wait: "a quota", Budgets: map[string]float64{"cost": 1.5}}
	w.Tell(note)
	require.NoError(t, w.Intend(Unbounded, &journal.Record{ID: "a"}))
	_, err := place("job").Open(journal.Options{Alone: true})
	assert.ErrorIs(t, err, journal.ErrLocked)
	for _, open := range []bool{true, false} {
		require.NoError(t, place("job").Inspect(func(r journal.Reader, running bool) error {
			job, got := r.Head()
			assert.Equal(t, open, running)
			assert.Equal(t, "test", job.Name)
			assert.Equal(t, note, got)
			return nil
		}))
		require.NoError(t, w.Close())
	}
}

func testIntentBound(t *testing.T, place Place) {
	w := Start(t, place("job"))
	before := w.Crew().Intents + 3
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() {
			if err := w.Intend(before, &journal.Record{ID: strconv.Itoa(i)}); err != nil {
				assert.ErrorIs(t, err, journal.ErrTaken)
			}
		})
	}
	writers.Wait()
	assert.Len(t, Records(t, place("job")), 3)
}

func testChanges(t *testing.T, place Place) {
	w, record := Start(t, place("job")), journal.Record{ID: "a", Outcome: journal.Unknown}
	require.NoError(t, w.Intend(Unbounded, &record))
	intent, from := record.At, w.Crew().End
	record.Outcome = journal.Done
	require.NoError(t, w.Settle(&record))
	var changes []journal.Change
	for change, err := range w.Changes(from, w.Crew().End) {
		require.NoError(t, err)
		changes = append(changes, change)
	}
	assert.Equal(t, []journal.Change{{Record: record, Replaced: intent}}, changes)
}

// race has each worker try for every pair of items, and returns how many pairs they won.
func race(t *testing.T, pairs, goroutines int, workers ...journal.Writer) int64 {
	var won atomic.Int64
	var all sync.WaitGroup
	for _, w := range workers {
		var next atomic.Int64
		for range goroutines {
			all.Go(func() {
				for n := next.Add(1); n <= int64(pairs); n = next.Add(1) {
					a, b := journal.Record{ID: "a" + strconv.FormatInt(n, 10)}, journal.Record{ID: "b" + strconv.FormatInt(n, 10)}
					if err := w.Intend(Unbounded, &a, &b); errors.Is(err, journal.ErrTaken) || !assert.NoError(t, err) {
						continue
					}
					won.Add(1)
					a.Outcome, b.Outcome = journal.Done, journal.Done
					assert.NoError(t, w.Settle(&a, &b))
				}
			})
		}
	}
	all.Wait()
	return won.Load()
}

func requireDone(t *testing.T, store journal.Store, items int) {
	records := Records(t, store)
	require.Len(t, records, items)
	for _, record := range records {
		require.Equal(t, journal.Done, record.Outcome)
	}
}

func testManyWriters(t *testing.T, place Place) {
	assert.EqualValues(t, 200, race(t, 200, 32, Start(t, place("job"))))
	requireDone(t, place("job"), 400)
}

func testRefusedStart(t *testing.T, place Place) {
	require.NoError(t, Start(t, place("job")).Close())
	w, refusal := Open(t, place("job")), errors.New("another job")
	assert.ErrorIs(t, w.Start(t.Context(), func(stored journal.Job) (journal.Job, error) {
		assert.Equal(t, "test", stored.Name)
		return journal.Job{Name: "other"}, refusal
	}, journal.Note{}), refusal)
	assert.Error(t, w.Intend(Unbounded, &journal.Record{ID: "a"}))
	job, _ := w.Head()
	assert.Equal(t, "test", job.Name)
}

func testNeighbours(t *testing.T, place Place) {
	Start(t, place("job"))
	Open(t, place("never started"))
	for _, name := range []string{"ended", "open"} {
		w := Open(t, place(name))
		require.NoError(t, w.Start(t.Context(), As(journal.Job{Name: name, Identity: []byte{1}}), journal.Note{}))
		require.NoError(t, w.Intend(Unbounded, &journal.Record{ID: name}))
		if name == "ended" {
			require.NoError(t, w.Close())
		}
	}
	found, err := place("job").Neighbours()
	require.NoError(t, err)
	require.Len(t, found, 2)
	for _, neighbour := range found {
		assert.Equal(t, []byte{1}, neighbour.Job.Identity)
		assert.Contains(t, Records(t, neighbour.Store), neighbour.Job.Name)
	}
}

func testOneWinner(t *testing.T, place Place) {
	workers := []journal.Writer{Start(t, place("job")), Start(t, place("job")), Start(t, place("job"))}
	assert.Len(t, workers[2].Crew().Others, 2)
	assert.EqualValues(t, 100, race(t, 100, 8, workers...))
	requireDone(t, place("job"), 200)

	// One stale record holds back the whole write.
	assert.ErrorIs(t, workers[0].Settle(&journal.Record{ID: "new"}, &journal.Record{ID: "a1"}), journal.ErrTaken)
	requireDone(t, place("job"), 200)
	assert.NoError(t, workers[1].Intend(Unbounded, &journal.Record{ID: "new"}))
}

func testPact(t *testing.T, place Place) {
	first, second := Start(t, place("job")), Open(t, place("job"))
	other := As(journal.Job{Name: "test", Pact: []byte("another input")})
	assert.ErrorIs(t, second.Start(t.Context(), other, journal.Note{}), journal.ErrOtherWork)
	require.NoError(t, first.Intend(Unbounded, &journal.Record{ID: "a"}))
	require.NoError(t, first.Close())
	assert.NoError(t, second.Start(t.Context(), other, journal.Note{}))
}

func testFirstJob(t *testing.T, place Place) {
	first, second := Open(t, place("job")), Open(t, place("job"))
	var asked []string
	require.NoError(t, second.Start(t.Context(), func(stored journal.Job) (journal.Job, error) {
		if asked = append(asked, stored.Name); stored.Name == "" {
			require.NoError(t, first.Start(t.Context(), As(journal.Job{Name: "first"}), journal.Note{}))
			stored.Name = "second"
		}
		return stored, nil
	}, journal.Note{}))
	assert.Equal(t, []string{"", "first"}, asked)
}
