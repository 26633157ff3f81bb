// Package pgjournal keeps a batch job's journal in Postgres, so that the job
// outlives its machine and any number of workers can share it. Each worker
// runs the same items, and each item is sent by one of them.
//
// The package makes its own tables, in the first schema of the search path. It
// keeps no state in a session, so it works through a transaction pooler.
package pgjournal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// New returns the journal of the job with that name, for [batch.Config.Store].
// The pool stays yours to close.
func New(pool *pgxpool.Pool, name string) batch.Store {
	return journal.Shared{Log: &log{pool: pool, name: name}}
}

// Job is a job in the database.
type Job struct {
	Name string
	// Created is when it was first opened, and Updated when it was last written.
	Created, Updated time.Time
	// Workers counts those that are running.
	Workers int

	_ [0]func()
}

// List returns the jobs that have been run and not deleted, oldest first.
func List(ctx context.Context, pool *pgxpool.Pool) ([]Job, error) {
	if made, err := checkTables(ctx, pool); !made {
		return nil, err
	}
	rows, _ := pool.Query(ctx, `
		SELECT name, created, updated, (SELECT count(*) FROM evenpace_workers WHERE job = id AND lease_ends > now())
		FROM evenpace_jobs WHERE NOT deleted AND entries > 0 ORDER BY id`, unprepared)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (job Job, err error) {
		err = row.Scan(&job.Name, &job.Created, &job.Updated, &job.Workers)
		return job, err
	})
}

// ErrUnfinished means that a job has items that are unknown or not sent.
var ErrUnfinished = errors.New("the job is not finished")

// Delete removes a job's records, and keeps its name so that a late worker
// cannot start it afresh. It fails with [batch.ErrLocked] while a worker is
// running, and with [ErrUnfinished] unless the job is finished or abandon is set.
func Delete(ctx context.Context, pool *pgxpool.Pool, name string, abandon bool) error {
	l := &log{pool: pool, name: name}
	if err := l.Find(ctx, false); err != nil {
		return fmt.Errorf("cannot delete the job %s: %w", l, err)
	}
	checked, err := l.Visit(ctx, 0, nil)
	if err != nil {
		return err
	}
	if !abandon && len(checked.Live) == 0 {
		if err := checkFinished(journal.Shared{Log: l}); err != nil {
			return err
		}
	}
	// A worker that has started since the check has added an entry.
	var deleted int
	err = pool.QueryRow(ctx, `
		WITH gone AS (
			UPDATE evenpace_jobs SET deleted = true, label = NULL, updated = now()
			WHERE id = $1 AND entries = $2 AND NOT EXISTS (SELECT FROM evenpace_workers WHERE job = $1 AND lease_ends > now())
			RETURNING id),
		entries AS (DELETE FROM evenpace_entries WHERE job IN (SELECT id FROM gone)),
		workers AS (DELETE FROM evenpace_workers WHERE job IN (SELECT id FROM gone))
		SELECT count(*) FROM gone`, unprepared, l.id, checked.Entries).Scan(&deleted)
	if err == nil && deleted == 0 {
		return fmt.Errorf("%w %s", batch.ErrLocked, l)
	}
	return err
}

func checkFinished(store journal.Store) error {
	return store.Inspect(func(r journal.Reader, _ bool) error {
		_, note := r.Head()
		var counts [journal.Done + 1]int
		untried := note.Items
		for record, err := range r.Records() {
			if err != nil {
				return err
			}
			if !record.Absent {
				untried--
			}
			if !record.Absent || record.Outcome == journal.Unknown {
				counts[record.Outcome]++
			}
		}
		if unknown, notSent := counts[journal.Unknown], counts[journal.NotSent]+max(0, untried); unknown+notSent > 0 {
			return fmt.Errorf("%w: %d unknown, %d not sent", ErrUnfinished, unknown, notSent)
		}
		return nil
	})
}
