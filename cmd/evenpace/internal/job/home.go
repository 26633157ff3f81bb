package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/batch/pgjournal"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
)

const (
	// connectTimeout applies where the URL and PGCONNECT_TIMEOUT give none, which would mean for ever.
	connectTimeout = 10 * time.Second
	// leastConnections keeps the log, the lease and the shared limit from waiting for one another.
	leastConnections = 4
)

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// notAFile matches what was meant for a database. As a file, it would be a new journal on every machine.
	notAFile = regexp.MustCompile(`(?i)://|^postgres(ql)?:|(^|\s|;)(host|dbname|password)\s*=|^["']?\$`)
	// strayAt matches a URL whose password has a bare / ? or #, and would be taken in part for the database's name.
	strayAt = regexp.MustCompile(`://[^/?#]*(/[^?]*|[^#]*#.*|[^?]*\?[^=]*)@`)
)

// Home is a job's files, and the store of its journal.
type Home struct {
	Files
	store batch.Store
	// pool is nil unless the job is Shared.
	pool *pgxpool.Pool
}

// Shared says that the journal is in a database.
func (f Files) Shared() bool {
	address, _ := environ.Expand(strings.TrimSpace(f.Journal))
	return postgresURL.MatchString(address)
}

// Shared is [Files.Shared], cheap enough to ask for every row.
func (h *Home) Shared() bool { return h.pool != nil }

// Arguments returns what names the job to "evenpace status", without a database's password.
func (f Files) Arguments() string {
	switch {
	case f.Shared():
		return "--journal URL --job " + f.Name
	case f.Journal != "":
		return f.Out + " --journal " + f.Journal
	}
	return f.Out
}

// Locate finds a job's journal. It does not touch it.
func Locate(f Files) (_ *Home, err error) {
	h := &Home{Files: f}
	if f.Shared() {
		if f.Name == "" {
			return nil, errors.New("a --journal in Postgres needs --job NAME, the same for every worker of the job")
		}
		if h.pool, err = Database(f.Journal); err != nil {
			return nil, err
		}
		h.store = pgjournal.New(h.pool, f.Name)
		return h, nil
	}
	if h.Journal, err = environ.Expand(f.Journal); err != nil {
		return nil, fmt.Errorf("--journal: %w", err)
	}
	// These messages quote nothing, since the text may hold a password.
	if notAFile.MatchString(h.Journal) {
		return nil, errors.New("--journal must be a file, or a URL that begins with postgres:// or postgresql://")
	} else if notAFile.MatchString(h.Out) {
		return nil, errors.New("the results must be a file; a database's URL goes after --journal")
	}
	h.store = batch.File(h.journal())
	return h, nil
}

// Database returns a pool for the value of --journal. It connects when it is first used.
func Database(journal string) (*pgxpool.Pool, error) {
	address, err := environ.Expand(strings.TrimSpace(journal))
	if err != nil {
		return nil, fmt.Errorf("--journal: %w", err)
	}
	// The driver's own message may quote the password.
	config, err := pgxpool.ParseConfig(address)
	if err != nil || !postgresURL.MatchString(address) || strayAt.MatchString(address) {
		return nil, errors.New("--journal is not a valid URL of the form postgres://user:password@host:port/database, or a PG* variable or a file " +
			"that it names is wrong. Write a / ? # or % in the password as %2F %3F %23 or %25, or put the password in PGPASSWORD")
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.MaxConns = max(config.MaxConns, leastConnections)
	return pgxpool.NewWithConfig(context.Background(), config)
}

// Close releases the connections to a database.
func (h *Home) Close() {
	if h.pool != nil {
		h.pool.Close()
	}
}

// inspect is batch.InspectStore, with a word on where the journal was looked for.
func (h *Home) inspect(each func(batch.Result)) (batch.Status, error) {
	status, err := batch.InspectStore(h.store, each)
	if errors.Is(err, fs.ErrNotExist) && !h.Shared() {
		err = fmt.Errorf("there is no journal %s; name the file that run had as --out, and give --journal if run had it", h.journal())
	}
	return status, err
}
