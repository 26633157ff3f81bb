package journal_test

import (
	"context"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/journal/journaltest"
)

func TestAFilePassesTheSuite(t *testing.T) {
	journaltest.Run(t, func(t *testing.T) journaltest.Place {
		dir := t.TempDir()
		return func(name string) journal.Store { return journal.File(filepath.Join(dir, name)) }
	})
}

func TestASharedJournalPassesTheSuite(t *testing.T) {
	inMemory := func(*testing.T) journaltest.Place {
		db := &journaltest.Database{}
		return func(name string) journal.Store { return db.Link(name).Store() }
	}
	journaltest.Run(t, inMemory)
	journaltest.RunShared(t, inMemory)
}

// inOutage runs a test with a worker whose link it may break, and a second link that stays sound.
func inOutage(t *testing.T, test func(t *testing.T, w journal.Writer, link *journaltest.Link, sound journal.Store)) {
	synctest.Test(t, func(t *testing.T) {
		db := &journaltest.Database{Latency: time.Millisecond}
		link := db.Link("job")
		w := journaltest.Start(t, link.Store())
		test(t, w, link, db.Link("job").Store())
	})
}

func TestAnAnswerWaitsForTheDatabaseAndAnIntentDoesNot(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, sound journal.Store) {
		record := journal.Record{ID: "a", Outcome: journal.Unknown}
		require.NoError(t, w.Intend(journaltest.Unbounded, &record))
		link.Break(false)
		time.AfterFunc(time.Hour, link.Mend)
		time.Sleep(time.Second)
		assert.ErrorIs(t, w.Crew().Away, journal.ErrAway)
		assert.ErrorIs(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "b"}), journal.ErrTaken)

		record.Outcome = journal.Done
		require.NoError(t, w.Settle(&record))
		assert.NoError(t, w.Crew().Away)
		assert.Equal(t, map[string]journal.Record{"a": record}, journaltest.Records(t, sound))
	})
}

func TestAnIntentThatIsAppendedTwiceCountsOnce(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, sound journal.Store) {
		require.NoError(t, w.Settle(&journal.Record{ID: "first"}))
		link.Break(true)
		time.AfterFunc(time.Second, link.Mend)
		record := journal.Record{ID: "a"}
		require.NoError(t, w.Intend(journaltest.Unbounded, &record))
		assert.Equal(t, record, journaltest.Records(t, sound)["a"])
		assert.EqualValues(t, 1, w.Crew().Intents)
	})
}

func TestASlowIntentIsNoLeaveToSend(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, _ journal.Store) {
		require.NoError(t, w.Settle(&journal.Record{ID: "first"}))
		link.Break(true)
		time.AfterFunc(journal.Lease, link.Mend)
		assert.ErrorIs(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "a"}), journal.ErrLapsed)
	})
}

func TestALeaseLapsesOnlyWhenItsWorkerIsNotHeard(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, sound journal.Store) {
		other := journaltest.Start(t, sound)
		time.Sleep(time.Minute)
		assert.Equal(t, []uint64{w.Crew().Self}, other.Crew().Others)
		link.Break(false)
		defer link.Mend()
		time.Sleep(journal.Lease + time.Second)
		assert.Empty(t, other.Crew().Others)
	})
}

func TestAWorkerThatWakesToOtherWorkSendsNothing(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, sound journal.Store) {
		link.Break(false)
		time.Sleep(journal.Lease + time.Second)
		require.NoError(t, journaltest.Open(t, sound).Start(t.Context(), journaltest.As(journal.Job{Pact: []byte("mended")}), journal.Note{}))
		link.Mend()
		time.Sleep(time.Second)
		assert.ErrorIs(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "a"}), journal.ErrOtherWork)
	})
}

func TestADatabaseThatHasLostEntriesStopsItsWorkers(t *testing.T) {
	inOutage(t, func(t *testing.T, w journal.Writer, link *journaltest.Link, _ journal.Store) {
		require.NoError(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "a"}))
		link.Rewind(1)
		assert.ErrorIs(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "b"}), journal.ErrDamaged)
	})
}

func TestAStoppedRunGivesUpOnTheDatabase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := new(journaltest.Database).Link("job")
		ctx, stop := context.WithTimeout(t.Context(), time.Hour)
		defer stop()
		w, started := journaltest.Open(t, link.Store()), time.Now()
		require.NoError(t, w.Start(ctx, journaltest.As(journal.Job{}), journal.Note{}))
		link.Break(false)
		assert.ErrorIs(t, w.Settle(&journal.Record{ID: "a"}), journal.ErrAway)
		assert.WithinRange(t, time.Now(), started.Add(time.Hour+10*time.Second), started.Add(time.Hour+30*time.Second))
	})
}

func TestFormat3OpensWhole(t *testing.T) {
	got, want := journaltest.Records(t, journal.File("../../testdata/journal-v3.db"))["é"], journaltest.FullRecord()
	want.At = got.At
	assert.Equal(t, want, got)
}

func TestAWorkerThatIsStartingOutlastsARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := (&journaltest.Database{}).Link("job")
		link.Break(false)
		time.AfterFunc(8*time.Second, link.Mend)
		journaltest.Open(t, link.Store())

		link.Break(false)
		time.AfterFunc(30*time.Second, link.Mend)
		_, err := link.Store().Neighbours()
		assert.NoError(t, err)
	})
}
