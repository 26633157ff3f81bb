package pgjournal_test

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
	"github.com/evenpace-go/evenpace/batch/internal/journal/journaltest"
	"github.com/evenpace-go/evenpace/batch/pgjournal"
)

// emptyPool connects to a new schema.
func emptyPool(t *testing.T) *pgxpool.Pool {
	url := os.Getenv("EVENPACE_TEST_POSTGRES")
	if url == "" {
		t.Skip("EVENPACE_TEST_POSTGRES names no database")
	}
	config, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	config.ConnConfig.RuntimeParams["search_path"] = schema
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	exec(t, pool, "CREATE SCHEMA "+schema)
	t.Cleanup(func() {
		exec(t, pool, "DROP SCHEMA "+schema+" CASCADE")
		pool.Close()
	})
	return pool
}

func exec(t *testing.T, pool *pgxpool.Pool, sql string) {
	_, err := pool.Exec(context.WithoutCancel(t.Context()), sql)
	require.NoError(t, err)
}

func TestPostgresPassesTheSuite(t *testing.T) {
	place := func(t *testing.T) journaltest.Place {
		pool := emptyPool(t)
		return func(name string) journal.Store { return pgjournal.New(pool, name) }
	}
	journaltest.Run(t, place)
	journaltest.RunShared(t, place)
}

func TestPostgresWorkersMakeTheTablesTogether(t *testing.T) {
	pool := emptyPool(t)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			if w, err := pgjournal.New(pool, "it's; a name").Open(journal.Options{}); assert.NoError(t, err) {
				assert.NoError(t, w.Close())
			}
		})
	}
	workers.Wait()

	exec(t, pool, "UPDATE evenpace_journal_version SET version = 2")
	_, err := pgjournal.New(pool, "job").Open(journal.Options{})
	assert.ErrorContains(t, err, "upgrade evenpace")
}

func TestPostgresCommitsDurablyWhateverTheDefault(t *testing.T) {
	config := emptyPool(t).Config()
	config.ConnConfig.RuntimeParams["synchronous_commit"] = "off"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	w := journaltest.Start(t, pgjournal.New(pool, "job"))
	exec(t, pool, `
		CREATE FUNCTION durable() RETURNS trigger LANGUAGE plpgsql AS
			$$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER durable AFTER INSERT ON evenpace_entries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION durable()`)
	assert.NoError(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: "a"}))
}

func TestPostgresDeletesOnlyAFinishedJobAndKeepsItsName(t *testing.T) {
	pool, ctx := emptyPool(t), t.Context()
	jobs, err := pgjournal.List(ctx, pool)
	require.NoError(t, err)
	assert.Empty(t, jobs)

	store, record := pgjournal.New(pool, "night"), journal.Record{ID: "a", Outcome: journal.Unknown}
	w := journaltest.Start(t, store)
	require.NoError(t, w.Intend(journaltest.Unbounded, &record))
	jobs, err = pgjournal.List(ctx, pool)
	require.NoError(t, err)
	require.Len(t, jobs, 1)
	assert.Equal(t, "night", jobs[0].Name)
	assert.Equal(t, 1, jobs[0].Workers)
	assert.ErrorIs(t, pgjournal.Delete(ctx, pool, "night", true), batch.ErrLocked)
	require.NoError(t, w.Close())
	assert.ErrorIs(t, pgjournal.Delete(ctx, pool, "night", false), pgjournal.ErrUnfinished)

	w, record.Outcome = journaltest.Start(t, store), journal.Done
	require.NoError(t, w.Settle(&record))
	require.NoError(t, w.Close())
	late := journaltest.Open(t, store)
	require.NoError(t, pgjournal.Delete(ctx, pool, "night", false))

	assert.ErrorContains(t, late.Start(ctx, journaltest.As(journal.Job{}), journal.Note{}), "was deleted")
	_, err = store.Open(journal.Options{})
	assert.ErrorContains(t, err, "was deleted")
	jobs, err = pgjournal.List(ctx, pool)
	require.NoError(t, err)
	assert.Empty(t, jobs)
	var entries int
	require.NoError(t, pool.QueryRow(ctx, "SELECT count(*) FROM evenpace_entries").Scan(&entries))
	assert.Zero(t, entries)
}

func TestPostgresFindsAMissingEntry(t *testing.T) {
	pool := emptyPool(t)
	w := journaltest.Start(t, pgjournal.New(pool, "job"))
	for _, id := range []string{"a", "b"} {
		require.NoError(t, w.Intend(journaltest.Unbounded, &journal.Record{ID: id}))
	}
	require.NoError(t, w.Close())
	exec(t, pool, "DELETE FROM evenpace_entries WHERE number = 2")
	_, err := pgjournal.New(pool, "job").Open(journal.Options{})
	assert.ErrorIs(t, err, batch.ErrDamaged)
}

func TestPostgresTablesOfVersion1OpenWhole(t *testing.T) {
	pool := emptyPool(t)
	dump, err := os.ReadFile("testdata/tables-v1.sql")
	require.NoError(t, err)
	exec(t, pool, string(dump))
	got, want := journaltest.Records(t, pgjournal.New(pool, "fixture"))["é"], journaltest.FullRecord()
	want.At = got.At
	assert.Equal(t, want, got)
}
