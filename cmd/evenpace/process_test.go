//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// self is this test binary, which is the command when a test runs it. That spares a build.
var self string

const asCommand = "EVENPACE_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	self, _ = os.Executable()
	_ = os.Setenv(asCommand, "1")
	os.Exit(m.Run())
}

func TestTheRealBinary(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the command over a hundred times")
	}
	binary := self

	t.Run("killed on Noryo", func(t *testing.T) { testKilled(t, binary, "noryo", roomyNoryo) })
	t.Run("killed on Kard", func(t *testing.T) { testKilled(t, binary, "kard", roomyKard) })
	t.Run("killed in packs", func(t *testing.T) { testKilledInPacks(t, binary) })
	t.Run("killed, and its journal put back", func(t *testing.T) { testOldJournalAfterAKill(t, binary) })
	t.Run("out of space for the journal", func(t *testing.T) { testFullDiskAtBirth(t, binary) })
	t.Run("signalled once", func(t *testing.T) { testDrain(t, binary, syscall.SIGTERM) })
	t.Run("hung up on", func(t *testing.T) { testDrain(t, binary, syscall.SIGHUP, syscall.SIGHUP, syscall.SIGPIPE) })
	t.Run("interrupted with its reader", func(t *testing.T) { testBrokenPipe(t, binary) })
	t.Run("signalled twice", func(t *testing.T) { testSecondSignal(t, binary) })
	t.Run("out of space", func(t *testing.T) { testFullDisk(t, binary) })
	t.Run("out of space for the check", func(t *testing.T) { testFullDiskBeforeSending(t, binary) })
}

type process struct {
	*exec.Cmd
	printed transcript
}

func start(t testing.TB, program string, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), program, args...)}
	p.Stdout, p.Stderr = &p.printed, &p.printed
	require.NoError(t, p.Start())
	return p
}

// wait returns the exit code, which is -1 after a kill.
func (p *process) wait() int {
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

// assassin kills a process when a chosen request arrives, or once it is applied.
type assassin struct {
	api http.Handler

	mu        sync.Mutex
	victim    *os.Process
	countdown int
	applied   bool
}

func (a *assassin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.countdown--
	strike, victim, applied := a.countdown == 0, a.victim, a.applied
	a.mu.Unlock()
	if !strike {
		a.api.ServeHTTP(w, r)
		return
	}
	defer func() { _ = victim.Kill() }()
	if applied {
		a.api.ServeHTTP(httptest.NewRecorder(), r)
	}
	panic(http.ErrAbortHandler)
}

func testKilled(t *testing.T, binary, profile string, imitate func(testserver.Options) *testserver.Server) {
	t.Parallel()
	const rows, byRequest, byClock = 3000, 24, 12
	server := imitate(testserver.Options{Seed: 1, Latency: 2 * time.Millisecond, Faults: testserver.Faults{LoseReply: 0.02}})
	killer := &assassin{api: server}
	s := newSite(t, killer)
	s.write(numberedRows(rows))
	args := s.args("--profile", profile, "--id", "ref", "-H", "Authorization: key", "--rate", "2000")

	random := rand.New(rand.NewPCG(4, 9))
	for kill := range byRequest + byClock {
		killer.mu.Lock()
		p := start(t, binary, args...)
		killer.victim, killer.countdown, killer.applied = p.Process, 1+random.IntN(60), random.IntN(2) == 0
		killer.mu.Unlock()
		// These also land while the journal is made or read, and the input checked.
		if kill%3 == 0 {
			time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
			_ = p.Process.Kill()
		}
		require.Equal(t, -1, p.wait(), p.printed.String())
	}
	killer.mu.Lock()
	killer.countdown = 0
	killer.mu.Unlock()
	for runs := 0; ; runs++ {
		p := start(t, binary, args...)
		require.Contains(t, []int{exitDone, exitUnfinished}, p.wait(), p.printed.String())
		if !strings.Contains(p.printed.String(), "Run the same command again") {
			break
		}
		require.Less(t, runs, 5, p.printed.String())
	}

	applied := map[string]int{}
	for _, write := range server.Ledger() {
		applied[write.Body]++
	}
	results := s.results()
	require.Len(t, results, rows)
	for i, result := range results {
		require.Equal(t, fmt.Sprint("r", i), result.ID)
		times := applied[fmt.Sprintf(`{"ref":%q}`, result.ID)]
		if profile == "kard" && result.Outcome == batch.Unknown {
			require.LessOrEqual(t, times, 1, result.ID)
			continue
		}
		require.Equal(t, batch.Done, result.Outcome, result.ID)
		require.Equal(t, 1, times, result.ID)
	}
	if profile == "noryo" {
		assert.Greater(t, server.Stats().Replayed, byRequest, "the kills and lost replies must have bitten")
	} else {
		assert.Greater(t, s.outcomes()[batch.Unknown], byRequest, "the kills and lost replies must have bitten")
		assert.Greater(t, s.outcomes()[batch.Done], rows/2)
	}
	t.Logf("%v, %+v", s.outcomes(), server.Stats())
}

// startHeld starts a job whose server answers only after release.
func startHeld(t *testing.T, binary string) (s *site, p *process, arrived *atomic.Int64, release func()) {
	arrived, gate := new(atomic.Int64), make(chan struct{})
	s = newSite(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		<-gate
	}))
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	s.write(numberedRows(20))
	p = start(t, binary, s.args("--max-concurrency", "4")...)
	require.Eventually(t, func() bool { return arrived.Load() == 4 }, time.Minute, time.Millisecond)
	return s, p, arrived, release
}

func (p *process) interrupt(t *testing.T, signal os.Signal) {
	require.NoError(t, p.Process.Signal(signal))
	require.Eventually(t, func() bool { return strings.Contains(p.printed.String(), "Stopping") }, time.Minute, time.Millisecond)
}

func testDrain(t *testing.T, binary string, signals ...os.Signal) {
	s, p, arrived, release := startHeld(t, binary)
	assert.Contains(t, s.run(exitBadCall), "another run is using the journal")
	for _, signal := range signals {
		p.interrupt(t, signal)
	}
	release()
	assert.Equal(t, exitUnfinished, p.wait())
	assert.Equal(t, map[batch.Outcome]int{batch.Done: 4, batch.NotSent: 16}, s.outcomes())
	s.run(exitDone)
	assert.EqualValues(t, 20, arrived.Load())
}

// Ctrl-C on "run ... | tee" ends tee at once, so the run's next word breaks the pipe.
func testBrokenPipe(t *testing.T, binary string) {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	var p *exec.Cmd
	started := make(chan struct{})
	interrupt := sync.OnceFunc(func() {
		<-started
		assert.NoError(t, errors.Join(reader.Close(), p.Process.Signal(os.Interrupt)))
	})
	s := newSite(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		interrupt()
		time.Sleep(100 * time.Millisecond)
	}))
	s.write(numberedRows(1000))
	p = exec.CommandContext(t.Context(), binary, s.args("--max-concurrency", "2")...)
	p.Stdout, p.Stderr = writer, writer
	require.NoError(t, p.Start())
	close(started)
	_ = p.Wait()
	assert.Equal(t, exitUnfinished, p.ProcessState.ExitCode())
	assert.Positive(t, s.outcomes()[batch.Done])
	assert.Equal(t, 1000, s.outcomes()[batch.Done]+s.outcomes()[batch.NotSent])
}

func testSecondSignal(t *testing.T, binary string) {
	s, p, arrived, _ := startHeld(t, binary)
	p.interrupt(t, os.Interrupt)
	p.interrupt(t, os.Interrupt)
	assert.Equal(t, exitInterrupted, p.wait())
	s.run(exitUnfinished, "--limit", "0")
	assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 4, batch.NotSent: 16}, s.outcomes())
	assert.EqualValues(t, 4, arrived.Load())
}

// A kill can leave the results empty, so they alone cannot show that a journal is old.
func testOldJournalAfterAKill(t *testing.T, binary string) {
	killer := &assassin{api: roomyKard(testserver.Options{})}
	s := newSite(t, killer)
	s.write(numberedRows(5))
	s.run(exitUnfinished, "--limit", "1")
	older := s.read(s.out + ".journal")
	killer.mu.Lock()
	p := start(t, binary, s.args()...)
	killer.victim, killer.countdown, killer.applied = p.Process, 1, true
	killer.mu.Unlock()
	require.Equal(t, -1, p.wait())
	s.beside("results.jsonl", "")
	s.beside("results.jsonl.journal", older)
	assert.Contains(t, s.run(exitBadCall), "which was cut off")

	require.NoError(t, errors.Join(os.Remove(s.out), os.Remove(s.out+".journal")))
	s.run(exitDone)
}

func testFullDisk(t *testing.T, binary string) {
	const rows = 1000
	var applied atomic.Int64
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		applied.Add(1)
		fmt.Fprint(w, strings.Repeat("x", 5000))
	}))
	s.write(numberedRows(rows))
	p := startCramped(t, 5120, binary, s.args())
	require.Equal(t, exitUnfinished, p.wait(), p.printed.String())
	assert.Contains(t, p.printed.String(), "cannot write the journal")
	sent := int(applied.Load())
	assert.Equal(t, map[batch.Outcome]int{batch.Done: sent, batch.NotSent: rows - sent}, s.outcomes())

	s.run(exitDone)
	assert.EqualValues(t, rows, applied.Load())
}

func testFullDiskBeforeSending(t *testing.T, binary string) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(10_000))
	p := startCramped(t, 300, binary, s.args())
	assert.Equal(t, exitBadCall, p.wait())
	assert.Regexp(t, `^evenpace: write .*; nothing was sent\n$`, p.printed.String(), "one error, and no row blamed")
	assert.Zero(t, server.Stats().Requests)
}

func testFullDiskAtBirth(t *testing.T, binary string) {
	for _, blocks := range []int{0, 1, 16} {
		server := roomyKard(testserver.Options{})
		s := newSite(t, server)
		s.write(numberedRows(2))
		assert.NotEqual(t, exitDone, startCramped(t, blocks, binary, s.args()).wait())
		assert.Zero(t, server.Stats().Requests)
		s.run(exitDone)
		assert.Len(t, server.Ledger(), 2)
	}
}

// startCramped caps the size of each file. A block is 512 or 1,024 bytes, by shell.
func startCramped(t *testing.T, blocks int, binary string, args []string) *process {
	return start(t, "sh", append([]string{"-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, blocks), "sh", binary}, args...)...)
}
