package pgjournal

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"

	"github.com/evenpace-go/evenpace/batch/internal/journal"
)

// version covers the tables, and the entries that they hold.
const version = 1

//go:embed tables.sql
var tables string

// unprepared leaves no statement in the session, and takes one round trip.
const unprepared = pgx.QueryExecModeCacheDescribe

const undefinedTable = "42P01"

// checkTables says whether the tables are there, in a version that we know.
func checkTables(ctx context.Context, pool *pgxpool.Pool) (made bool, err error) {
	var found int
	err = pool.QueryRow(ctx, `SELECT version FROM evenpace_journal_version`, pgx.QueryExecModeExec).Scan(&found)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable {
		return false, nil
	} else if err != nil {
		return false, markAway(err)
	} else if found != version {
		return false, fmt.Errorf("its tables have version %d and this release reads up to version %d; upgrade evenpace", found, version)
	}
	return true, nil
}

func makeTables(ctx context.Context, pool *pgxpool.Pool) error {
	// With no arguments, the statements go as one transaction.
	_, err := pool.Exec(ctx, tables)
	return markAway(err)
}

// passing lists the SQLSTATE classes and codes that say nothing against our
// request: a broken connection, a standby, a conflict, no room, a shutdown, a disk.
var passing = []string{"08", "25006", "40", "53", "57", "58"}

// markAway marks the errors that waiting may cure.
func markAway(err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if err == nil || errors.Is(err, puddle.ErrClosedPool) {
		return err
	}
	for _, code := range passing {
		if !refused || strings.HasPrefix(refusal.Code, code) {
			return fmt.Errorf("%w: %w", journal.ErrAway, err)
		}
	}
	return err
}
