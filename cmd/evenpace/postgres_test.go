package main

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func postgresOrSkip(t testing.TB) string {
	database := os.Getenv("EVENPACE_TEST_POSTGRES")
	if database == "" {
		t.Skip("EVENPACE_TEST_POSTGRES names no database")
	}
	return database
}

func uniqueName() string { return "job-" + strings.ToLower(rand.Text()) }

// endLeases spares a test the wait for a dead worker's lease.
func endLeases(t testing.TB, database, job string) {
	conn, err := pgx.Connect(t.Context(), database)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `UPDATE evenpace_workers SET lease_ends = now() WHERE job = (SELECT id FROM evenpace_jobs WHERE name = $1)`,
		pgx.QueryExecModeExec, job)
	require.NoError(t, err)
}

func TestAJournalMeantForADatabaseIsNeverAFileAndNeverShown(t *testing.T) {
	s := newSite(t, http.NotFoundHandler())
	s.write("{}")
	t.Chdir(t.TempDir())
	t.Setenv("TEST_DATABASE", "postgres://user:hunter2@127.0.0.1:x/db")
	for journal, want := range map[string]string{
		"":                                      "--journal is empty",
		"${TEST_UNSET}":                         "TEST_UNSET is not set",
		"$TEST_UNSET":                           "must be a file, or a URL",
		"host=127.0.0.1 password=hunter2":       "must be a file, or a URL",
		"mysql://user:hunter2@127.0.0.1/db":     "must be a file, or a URL",
		"${TEST_DATABASE}":                      "not a valid URL",
		"postgres://127.0.0.1:1/a=hunter2@h/db": "not a valid URL",
		"postgres://u:hunter2%@127.0.0.1:1/db":  "not a valid URL",
		"postgres://u:hunter2@" + strings.TrimPrefix(s.url, "http://") + "/db?connect_timeout=1": "connect",
	} {
		named := []string{"--journal", journal, "--job", "night"}
		for _, printed := range []string{s.run(exitBadCall, named...), s.execute(exitBadCall, append([]string{"status"}, named...)...)} {
			assert.Contains(t, printed, want, journal)
			assert.NotContains(t, printed, "hunter2")
		}
	}
	assert.Contains(t, s.run(exitBadCall, "--journal", "postgres://127.0.0.1:1/db"), "needs --job")
	assert.NotContains(t, s.execute(exitBadCall, "status", "postgres://u:hunter2@127.0.0.1:1/db"), "hunter2")
	left, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAJobInPostgres(t *testing.T) {
	t.Setenv("TEST_DATABASE", postgresOrSkip(t))
	server := roomyKard(testserver.Options{Seed: 3, Faults: testserver.Faults{LoseReply: 0.1}})
	s, name := newSite(t, server), uniqueName()
	s.write(numberedRows(200))
	named := []string{"--journal", "${TEST_DATABASE}", "--job", name}
	anywhere := func(code int, command string, more ...string) string {
		return s.execute(code, append(append([]string{command}, named...), more...)...)
	}
	flags := append([]string{"--id", "ref", "--url", s.url + "/" + name}, named...)
	jobs := func(code int, more ...string) string {
		return s.execute(code, append([]string{"jobs", "--journal", "${TEST_DATABASE}"}, more...)...)
	}
	s.run(exitDone, append(flags, "--dry-run")...)
	anywhere(exitBadCall, "status")

	var workers sync.WaitGroup
	for range 3 {
		worker := *s
		worker.out = filepath.Join(t.TempDir(), "results.jsonl")
		workers.Go(func() {
			var printed transcript
			assert.Equal(t, exitUnfinished, execute(t.Context(), worker.args(flags...), nil, &printed, &printed), printed.String())
			assert.Contains(t, printed.String(), "evenpace resolve --journal URL --job "+name)
			outcomes := worker.outcomes()
			assert.Equal(t, 200, outcomes[batch.Done]+outcomes[batch.Unknown])
		})
	}
	workers.Wait()
	assert.Contains(t, anywhere(exitDone, "status"), "200 rows: ")
	assert.Contains(t, jobs(exitDone), name)
	assert.Contains(t, jobs(exitBadCall, "--delete", name), "not finished")
	assert.Contains(t, s.run(exitBadCall, append(flags, "-H", "Authorization: another")...), "choose another --job")
	assert.Contains(t, s.run(exitBadCall, append(flags, "--job", uniqueName())...), "--allow same-work")

	var export string
	for _, write := range server.Ledger() {
		export += write.Body + "\n"
	}
	anywhere(exitDone, "resolve", "--found", s.beside("export.jsonl", export))
	s.run(exitDone, flags...)
	assert.Len(t, server.Ledger(), 200)

	jobs(exitDone, "--delete", name)
	assert.NotContains(t, jobs(exitDone), name)
	assert.Contains(t, s.run(exitBadCall, flags...), "deleted")
}
