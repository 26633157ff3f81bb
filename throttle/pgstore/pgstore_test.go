package pgstore_test

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
	"github.com/evenpace-go/evenpace/throttle/pgstore"
)

func needed(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Skipf("%s is not set", variable)
	}
	return value
}

// connect opens a database with pgx's defaults, but for the settings.
func connect(t *testing.T, url string, settings map[string]string) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	for name, value := range settings {
		config.ConnConfig.RuntimeParams[name] = value
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// emptySchema returns a pool that sees no tables.
func emptySchema(t *testing.T, isolation string) *pgxpool.Pool {
	schema := "test_" + strings.ToLower(rand.Text())
	pool := connect(t, needed(t, "EVENPACE_TEST_POSTGRES"), map[string]string{"search_path": schema, "default_transaction_isolation": isolation})
	execute(t, pool, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, pool, "DROP SCHEMA "+schema+" CASCADE") })
	return pool
}

const usual = "read committed"

func execute(t *testing.T, pool *pgxpool.Pool, sql string) {
	_, err := pool.Exec(context.WithoutCancel(t.Context()), sql)
	require.NoError(t, err)
}

func increment(t *testing.T, store throttle.Store, key string, ttl time.Duration) error {
	return store.Update(t.Context(), key, ttl, storetest.Increment)
}

func TestPostgresSuite(t *testing.T) {
	store, inRealTime := pgstore.New(emptySchema(t, usual)), storetest.InRealTime(t)
	storetest.Run(t, func(*testing.T) throttle.Store { return inRealTime(store.WithPrefix(rand.Text())) })
}

func TestPostgresContract(t *testing.T) {
	for _, isolation := range []string{usual, "repeatable read", "serializable"} {
		storetest.Contract(t, pgstore.New(emptySchema(t, isolation)))
	}
}

func TestPostgresThroughAPooler(t *testing.T) {
	url, err := os.ReadFile(filepath.Join(needed(t, "EVENPACE_TEST_POSTGRES_DIR"), "pooler.url"))
	require.NoError(t, err)
	storetest.Contract(t, pgstore.New(connect(t, strings.TrimSpace(string(url)), nil)).WithPrefix(rand.Text()))
}

func TestPostgresProcessesThatStartTogether(t *testing.T) {
	pool := emptySchema(t, usual)
	var processes sync.WaitGroup
	for range 8 {
		processes.Go(func() { assert.NoError(t, increment(t, pgstore.New(pool), "count", time.Hour)) })
	}
	processes.Wait()
	assert.Equal(t, "8", storetest.Peek(t, pgstore.New(pool), "count"))
}

func TestPostgresForgetsWhatHasExpired(t *testing.T) {
	pool := emptySchema(t, usual)
	store := pgstore.New(pool)
	require.NoError(t, increment(t, store, "kept", time.Hour))
	require.NoError(t, increment(t, store, "expired", 0))
	assert.Empty(t, storetest.Peek(t, store, "expired"))

	assert.Equal(t, "1", storetest.Peek(t, pgstore.New(pool), "kept"))
	var rows int
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM evenpace_limits").Scan(&rows))
	assert.Equal(t, 1, rows)
}

func TestPostgresTakesAnyKey(t *testing.T) {
	store := pgstore.New(emptySchema(t, usual))
	for _, key := range []string{"", "a\x00\xff'--", strings.Repeat(rand.Text(), 4000)} {
		require.NoError(t, increment(t, store, key, time.Hour))
		assert.Equal(t, "1", storetest.Peek(t, store, key))
		assert.Empty(t, storetest.Peek(t, store.WithPrefix("other"), key))
	}
}

func TestPostgresIsNotHeldByAFrozenProcess(t *testing.T) {
	store, frozen := pgstore.New(emptySchema(t, usual)), true
	require.NoError(t, store.Update(t.Context(), "count", time.Hour, func(now time.Time, state []byte) ([]byte, error) {
		if frozen {
			frozen = false
			assert.NoError(t, increment(t, store, "count", time.Hour))
		}
		return storetest.Increment(now, state)
	}))
	assert.Equal(t, "2", storetest.Peek(t, store, "count"))
}

func TestPostgresVersions(t *testing.T) {
	pool := emptySchema(t, usual)
	fixture, err := os.ReadFile("testdata/tables-v1.sql")
	require.NoError(t, err)
	execute(t, pool, string(fixture))
	store := pgstore.New(pool)
	require.NoError(t, increment(t, store, "api.example.com", time.Hour))
	assert.Equal(t, "42", storetest.Peek(t, store, "api.example.com"))

	execute(t, pool, "UPDATE evenpace_limits_version SET version = 2")
	assert.ErrorContains(t, increment(t, pgstore.New(pool), "api.example.com", time.Hour), "version 2")

	execute(t, pool, "DROP TABLE evenpace_limits, evenpace_limits_version")
	require.Error(t, increment(t, store, "count", time.Hour))
	assert.NoError(t, increment(t, store, "count", time.Hour), "the tables are made again")
}

func TestANilPoolIsAnError(t *testing.T) {
	assert.ErrorContains(t, increment(t, pgstore.New(nil), "count", time.Hour), "the pool is nil")
}
