//go:build linux

package main

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// cluster is a Postgres and a PgBouncer that one test may crash.
type cluster struct {
	t                   *testing.T
	dir, direct, pooled string
}

func startCluster(t *testing.T) *cluster {
	if os.Getenv("EVENPACE_TEST_POSTGRES_DIR") == "" {
		t.Skip("EVENPACE_TEST_POSTGRES_DIR is not set, so Postgres may not be installed")
	}
	// The servers may run as another user, who cannot reach t.TempDir.
	parent, err := os.MkdirTemp("", "evenpace-")
	require.NoError(t, err)
	require.NoError(t, os.Chmod(parent, 0o711))
	c := &cluster{t: t, dir: filepath.Join(parent, "postgres")}
	t.Cleanup(func() {
		c.do("stop")
		_ = os.RemoveAll(parent)
	})
	c.direct = c.do("start")
	pooled, err := os.ReadFile(filepath.Join(c.dir, "pooler.url"))
	require.NoError(t, err)
	c.pooled = strings.TrimSpace(string(pooled))
	return c
}

func (c *cluster) do(verb string) string {
	printed, err := exec.Command("../../.ci/postgres", verb, c.dir).CombinedOutput()
	require.NoError(c.t, err, "%s", printed)
	return strings.TrimSpace(string(printed))
}

// unlessAbandoned drops a request whose sender goes in the first half of the delay, so that a kill leaves rows of both kinds.
func unlessAbandoned(api http.Handler, delay time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if time.Sleep(delay / 2); err == nil && r.Context().Err() == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			api.ServeHTTP(w, r)
			time.Sleep(delay / 2)
		}
	})
}

func kardNight(s *site, rows int) (flags []string) {
	transactions := make([]transaction, rows)
	for i := range transactions {
		transactions[i] = transaction{fmt.Sprint("t", i), "transaction", 1 + i%999}
	}
	s.writeTransactions(transactions)
	return []string{
		"run", s.in, "--profile", "kard", "--id", "ref", "--url", s.url + "/v2/issuers/1/transactions",
		"--body", `{"type":"{{kind}}","id":"{{ref}}","attributes":{"amount":{{cents}}}}`,
	}
}

func TestPostgresWorkersOutliveKillsAPauseAndACrash(t *testing.T) {
	for seed, route := range []string{"directly", "through PgBouncer"} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			db := startCluster(t)
			testTroubledNight(t, db, []string{db.direct, db.pooled}[seed], uint64(seed))
		})
	}
}

func testTroubledNight(t *testing.T, db *cluster, address string, seed uint64) {
	const rows, kills, pastALease = 60_000, 22, 17 * time.Second
	server, random := testserver.NewKard(testserver.KardLimits{}, testserver.Options{}), rand.New(rand.NewPCG(seed, 17))
	s, job := newSite(t, unlessAbandoned(server, 100*time.Millisecond)), []string{"--journal", address, "--job", "night"}
	// At this pace the job outlasts the pause.
	command := slices.Concat(kardNight(s, rows), job, []string{"--pack", "25", "--max-concurrency", "3"})
	outs := map[*process]string{}
	inFreshFolder := func() *process {
		out := filepath.Join(t.TempDir(), "results.jsonl")
		p := start(t, self, slices.Concat(command, []string{"--out", out})...)
		outs[p] = out
		return p
	}
	awaitApplied := func(rows int) {
		require.Eventually(t, func() bool { return server.Stats().Applied >= rows }, 2*time.Minute, 5*time.Millisecond)
	}

	workers := []*process{inFreshFolder(), inFreshFolder(), inFreshFolder(), inFreshFolder()}
	awaitApplied(4000)
	sleeper := workers[0]
	require.NoError(t, sleeper.Process.Signal(syscall.SIGSTOP))
	defer time.AfterFunc(pastALease, func() { _ = sleeper.Process.Signal(syscall.SIGCONT) }).Stop()
	for kill := range kills {
		awaitApplied(5000 + 2000*kill + random.IntN(2000))
		victim := 1 + random.IntN(3)
		require.NoError(t, workers[victim].Process.Kill())
		require.Equal(t, -1, workers[victim].wait(), workers[victim].printed.String())
		if kill == kills/2 {
			db.do("crash")
			time.Sleep(2 * time.Second)
			db.do("recover")
		}
		workers[victim] = inFreshFolder()
	}

	var outcomes map[batch.Outcome]int
	for _, p := range workers {
		require.Equal(t, exitUnfinished, p.wait(), p.printed.String())
		s.out = outs[p]
		outcomes = s.outcomes()
		assert.Equal(t, rows, outcomes[batch.Done]+outcomes[batch.Unknown], p.printed.String())
	}
	assert.LessOrEqual(t, outcomes[batch.Unknown], kills*3*25, "only a kill leaves rows unknown")
	applied := timesApplied(t, server)
	for _, line := range s.results() {
		require.True(t, applied[line.ID] == 1 || applied[line.ID] == 0 && line.Outcome == batch.Unknown, line.ID)
	}
	require.Less(t, len(applied), rows, "the kills must have bitten")
	t.Logf("%v, of which %d were applied; %d refusals", outcomes, len(applied), server.Stats().Refused)

	endLeases(t, db.direct, "night")
	resolve := slices.Concat([]string{"resolve", "--found", s.beside("export.txt", strings.Join(slices.Collect(maps.Keys(applied)), "\r\n"))}, job)
	assert.Contains(t, s.execute(exitBadCall, resolve...), "dead-workers")
	s.execute(exitDone, append(resolve, "--allow", "dead-workers")...)
	last := inFreshFolder()
	require.Equal(t, exitDone, last.wait(), last.printed.String())
	assert.Len(t, timesApplied(t, server), rows)
	assert.Equal(t, rows, server.Stats().Applied)
}

// BenchmarkPostgres sets one worker on the database beside the file journal, as BenchmarkMillionRows runs it.
func BenchmarkPostgres(b *testing.B) {
	inPostgres := func(flags ...string) []string {
		return append(flags, "--journal", postgresOrSkip(b), "--job", uniqueName())
	}
	packs := func() []string {
		return []string{"--pack", "500", "--pack-body", `{"data":{{rows}}}`, "--pack-failed", ".errors[]?"}
	}
	report := func(b *testing.B, file, database cost, least float64) {
		b.Logf("file: %+v; Postgres: %+v", file, database)
		b.ReportMetric(float64(file.elapsed)/float64(database.elapsed), "of-file")
		assert.GreaterOrEqual(b, float64(file.elapsed)/float64(database.elapsed), least)
	}
	b.Run("packed", func(b *testing.B) {
		for b.Loop() {
			small, large := timeJob(b, self, 100_000, inPostgres(packs()...)), timeJob(b, self, 1_000_000, inPostgres(packs()...))
			report(b, timeJob(b, self, 1_000_000, packs()), large, 0.5)
			b.ReportMetric(float64(large.elapsed)/float64(small.elapsed), "time-ratio")
			assert.LessOrEqual(b, float64(large.elapsed)/float64(small.elapsed), 12.0)
			assert.Less(b, large.peakMB, 200.0)
		}
	})
	b.Run("unpacked", func(b *testing.B) {
		for b.Loop() {
			report(b, timeJob(b, self, 100_000, nil), timeJob(b, self, 100_000, inPostgres()), 0.25)
		}
	})
}

// BenchmarkPostgresWorkers gives four workers one limit to share, and times them from start to exit.
func BenchmarkPostgresWorkers(b *testing.B) {
	options := testserver.Options{Latency: 50 * time.Millisecond}
	for profile, c := range map[string]struct {
		rows   int
		server func() *testserver.Server
	}{
		"kard": {10_000, func() *testserver.Server { return testserver.NewKard(testserver.KardLimits{}, options) }},
		"noryo": {300, func() *testserver.Server {
			return testserver.NewNoryo(testserver.Bucket{Capacity: 60, PerSecond: 5}, options)
		}},
	} {
		b.Run(profile, func(b *testing.B) {
			for b.Loop() {
				server, name := c.server(), uniqueName()
				s, ideal := newSite(b, server), c.server().Ideal(testserver.Demand{Account: map[string]string{"kard": "1", "noryo": "key"}[profile], Calls: c.rows})
				s.write(numberedRows(c.rows))
				started := time.Now()
				var workers []*process
				for range 4 {
					workers = append(workers, start(b, self, "run", s.in, "--url", s.url+"/v2/issuers/1/pay", "--profile", profile, "--id", "ref",
						"-H", "Authorization: key", "--journal", postgresOrSkip(b), "--job", name, "--out", filepath.Join(b.TempDir(), "out")))
				}
				for _, p := range workers {
					require.Equal(b, exitDone, p.wait(), p.printed.String())
				}
				overIdeal, refused := float64(time.Since(started))/float64(ideal), 100*float64(server.Stats().Refused)/float64(c.rows)
				require.Equal(b, c.rows, server.Stats().Applied)
				b.ReportMetric(overIdeal, "of-ideal")
				b.ReportMetric(refused, "%refused")
				assert.LessOrEqual(b, overIdeal, 1.10)
				assert.LessOrEqual(b, refused, 0.5)
			}
		})
	}
}
