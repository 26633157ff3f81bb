// Package pgstore lets processes share their limits through Postgres.
//
// Postgres only keeps each scope's state and tells the time. A process reads the
// state, and writes it back if nobody else has changed it. It holds no lock in
// between, so one that freezes cannot stop the others.
//
// The package makes its own tables, in the first schema of the search path. It
// keeps no state in a session, so it works through a transaction pooler.
package pgstore

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/internal/chance"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	// version is that of the tables.
	version = 1
	// tidyEvery is how often a Store checks the tables and removes expired rows.
	tidyEvery = 10 * time.Minute
	// unprepared leaves no statement in the session, whatever the pool's own mode.
	unprepared = pgx.QueryExecModeExec

	undefinedTable, serializationFailure = "42P01", "40001"
)

//go:embed tables.sql
var tables string

const read = `
	SELECT clock_timestamp(), coalesce(revision, ''), CASE WHEN expires > clock_timestamp() THEN state END
	FROM (SELECT) AS always LEFT JOIN evenpace_limits ON key = $1`

// swap does not wait for the disk. A crash can lose the last moments, which the processes restore.
const swap = `
	INSERT INTO evenpace_limits AS stored (key, revision, state, expires)
	SELECT $1, $3, coalesce($4, ''::bytea), clock_timestamp() + make_interval(secs => $5)
	FROM set_config('synchronous_commit', 'off', true)
	ON CONFLICT (key) DO UPDATE SET revision = excluded.revision, state = excluded.state, expires = excluded.expires
	WHERE stored.revision = $2`

// sweep is bounded, since it runs within a visit.
const sweep = `
	DELETE FROM evenpace_limits WHERE key IN (
		SELECT key FROM evenpace_limits WHERE expires < now() LIMIT 10000 FOR UPDATE SKIP LOCKED)`

// Store is a throttle.Store on Postgres.
type Store struct {
	pool   *pgxpool.Pool
	prefix string
	// tidiedAt is nil until the tables have been checked, and again after an error.
	tidiedAt atomic.Pointer[time.Time]
}

var _ throttle.Store = (*Store)(nil)

// New returns a Store on the pool, which stays yours to close. It makes no
// contact with the database until there is a call to pace.
func New(pool *pgxpool.Pool) *Store { return &Store{pool: pool} }

// WithPrefix returns a Store on the same pool whose keys begin with prefix.
// Processes share a limit only under the same prefix.
func (s *Store) WithPrefix(prefix string) *Store { return &Store{pool: s.pool, prefix: prefix} }

// Update implements throttle.Store, in two round trips if nobody interferes.
func (s *Store) Update(ctx context.Context, key string, ttl time.Duration, change func(now time.Time, state []byte) ([]byte, error)) error {
	if err := s.tidy(ctx); err != nil {
		return s.failed(err)
	}
	hash := sha256.Sum256([]byte(s.prefix + key))
	for conflicts := 0; ; conflicts++ {
		var now time.Time
		var revision string
		var state []byte
		started := time.Now()
		err := s.pool.QueryRow(ctx, read, unprepared, hash[:]).Scan(&now, &revision, &state)
		if err != nil {
			return s.failed(err)
		}
		if state, err = change(now, state); err != nil {
			return err
		}
		written, err := s.pool.Exec(ctx, swap, unprepared, hash[:], revision, rand.Text(), state, ttl.Seconds())
		if err != nil && !hasCode(err, serializationFailure) {
			return s.failed(err)
		} else if err == nil && written.RowsAffected() == 1 {
			return nil
		}
		// Step aside, or the same processes would keep colliding.
		time.Sleep(chance.UpTo(time.Duration(conflicts) * time.Since(started)))
	}
}

func (s *Store) failed(err error) error {
	s.tidiedAt.Store(nil)
	return fmt.Errorf("pgstore: %w", err)
}

// tidy makes the tables if they are missing, so a user who may not create them can use those that exist.
func (s *Store) tidy(ctx context.Context) error {
	if s.pool == nil {
		return errors.New("the pool is nil")
	}
	if last := s.tidiedAt.Load(); last != nil && time.Since(*last) < tidyEvery {
		return nil
	}
	var found int
	err := s.pool.QueryRow(ctx, `SELECT version FROM evenpace_limits_version`, unprepared).Scan(&found)
	switch {
	case hasCode(err, undefinedTable):
		// With no arguments, the statements go as one transaction.
		_, err = s.pool.Exec(ctx, tables)
	case err == nil && found != version:
		err = fmt.Errorf("its tables have version %d, and this release reads only version %d", found, version)
	case err == nil:
		_, err = s.pool.Exec(ctx, sweep)
	}
	if err == nil {
		s.tidiedAt.Store(new(time.Now()))
	}
	return err
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}
