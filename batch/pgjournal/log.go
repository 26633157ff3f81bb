package pgjournal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

const (
	maxName = 200
	// entriesAtOnce keeps one read of a long log short.
	entriesAtOnce = 1000
)

var errDeleted = errors.New("the job was deleted, and its name cannot be used again")

type noSuchJob struct{}

func (noSuchJob) Error() string        { return "the database has no job of that name" }
func (noSuchJob) Is(target error) bool { return target == fs.ErrNotExist }

// log is journal.Log. Each write is one statement, so a client that freezes holds no lock.
type log struct {
	pool *pgxpool.Pool
	name string
	id   int64
}

func (l *log) String() string { return fmt.Sprintf("%q", l.name) }

func (l *log) Find(ctx context.Context, create bool) error {
	if l.name == "" || len(l.name) > maxName || !utf8.ValidString(l.name) || strings.ContainsRune(l.name, 0) {
		return fmt.Errorf("a job's name must be text of 1 to %d bytes", maxName)
	}
	made, err := checkTables(ctx, l.pool)
	switch {
	case err != nil:
		return err
	case !made && !create:
		return noSuchJob{}
	case !made:
		if err := makeTables(ctx, l.pool); err != nil {
			return err
		}
	}
	if create {
		if _, err := l.pool.Exec(ctx, `INSERT INTO evenpace_jobs (name) VALUES ($1) ON CONFLICT DO NOTHING`, unprepared, l.name); err != nil {
			return markAway(err)
		}
	}
	var deleted bool
	err = l.pool.QueryRow(ctx, `SELECT id, deleted FROM evenpace_jobs WHERE name = $1`, unprepared, l.name).Scan(&l.id, &deleted)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return noSuchJob{}
	case deleted:
		return errDeleted
	}
	return markAway(err)
}

const (
	live = `ARRAY(SELECT worker FROM evenpace_workers WHERE job = $1 AND lease_ends > now())`

	look = `SELECT ` + live + `, entries, entries FROM evenpace_jobs WHERE id = $1 AND NOT deleted`

	// The inner SELECT sees the job as the statement began, as the leases are seen.
	renewAndAppend = `
		WITH raised AS (
			UPDATE evenpace_jobs SET entries = entries + ($3::bytea IS NOT NULL)::int, updated = now()
			WHERE id = $1 AND NOT deleted RETURNING entries),
		appended AS (INSERT INTO evenpace_entries SELECT $1, entries, $3 FROM raised WHERE $3 IS NOT NULL),
		renewed AS (
			INSERT INTO evenpace_workers SELECT $1, $2, now() + $4 FROM raised
			ON CONFLICT (job, worker) DO UPDATE SET lease_ends = excluded.lease_ends)
		SELECT ` + live + `, (SELECT entries FROM evenpace_jobs WHERE id = $1), entries FROM raised
		WHERE CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) ELSE 'on' END = 'on'`
)

func (l *log) Visit(ctx context.Context, worker uint64, entry []byte) (found journal.Visit, err error) {
	var row pgx.Row
	if worker == 0 {
		row = l.pool.QueryRow(ctx, look, unprepared, l.id)
	} else {
		row = l.pool.QueryRow(ctx, renewAndAppend, unprepared, l.id, int64(worker), entry, journal.Lease)
	}
	// Scan returns only once the statement has committed.
	if err = row.Scan(&found.Live, &found.Seen, &found.Entries); errors.Is(err, pgx.ErrNoRows) {
		return found, errDeleted
	}
	return found, markAway(err)
}

func (l *log) Read(ctx context.Context, first, last int64, each func(int64, []byte) error) error {
	rows, _ := l.pool.Query(ctx, `SELECT number, entry FROM evenpace_entries WHERE job = $1 AND number BETWEEN $2 AND $3 ORDER BY number`,
		unprepared, l.id, first, min(last, first+entriesAtOnce-1))
	defer rows.Close()
	for rows.Next() {
		var number int64
		var entry pgtype.DriverBytes
		if err := rows.Scan(&number, &entry); err != nil {
			return err
		}
		if err := each(number, entry); err != nil {
			return err
		}
	}
	return markAway(rows.Err())
}

func (l *log) Leave(ctx context.Context, worker uint64) error {
	_, err := l.pool.Exec(ctx, `DELETE FROM evenpace_workers WHERE job = $1 AND worker = $2`, unprepared, l.id, int64(worker))
	return err
}

func (l *log) Label(ctx context.Context, label []byte) error {
	_, err := l.pool.Exec(ctx, `UPDATE evenpace_jobs SET label = $2 WHERE id = $1 AND NOT deleted`, unprepared, l.id, label)
	return err
}

func (l *log) Others(ctx context.Context, each func(string, []byte, journal.Log)) error {
	if made, err := checkTables(ctx, l.pool); !made {
		return err
	}
	var name string
	var label []byte
	rows, _ := l.pool.Query(ctx, `SELECT name, label FROM evenpace_jobs WHERE name <> $1 AND label IS NOT NULL ORDER BY id`, unprepared, l.name)
	_, err := pgx.ForEachRow(rows, []any{&name, &label}, func() error {
		each(name, label, &log{pool: l.pool, name: name})
		return nil
	})
	return markAway(err)
}
