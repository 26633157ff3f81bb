//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkMillionRows runs the real binary, with its durable journal, against a
// server on loopback that has no limit. Memory is that process's peak resident
// size. EVENPACE_BENCH_BINARY names another build to measure.
func BenchmarkMillionRows(b *testing.B) {
	binary := os.Getenv("EVENPACE_BENCH_BINARY")
	if binary == "" {
		binary = buildBinary(b)
	}
	b.Run("packed", func(b *testing.B) {
		large := compareSizes(b, binary, "--pack", "500", "--pack-body", `{"data":{{rows}}}`, "--pack-failed", ".errors[]?")
		assert.Less(b, large.peakMB, 150.0)
		assert.GreaterOrEqual(b, 1e6/large.elapsed.Seconds(), 30_000.0)
	})
	b.Run("unpacked", func(b *testing.B) { compareSizes(b, binary) })
}

type cost struct {
	elapsed, cpu time.Duration
	peakMB       float64
}

func compareSizes(b *testing.B, binary string, flags ...string) (large cost) {
	for b.Loop() {
		small := timeJob(b, binary, 100_000, flags)
		large = timeJob(b, binary, 1_000_000, flags)
		b.Logf("100,000 rows: %+v; 1,000,000 rows: %+v", small, large)
		b.ReportMetric(1e6/large.elapsed.Seconds(), "rows/s")
		b.ReportMetric(large.peakMB, "MB")
		b.ReportMetric(float64(large.elapsed)/float64(small.elapsed), "time-ratio")
		b.ReportMetric(float64(large.cpu)/float64(small.cpu), "cpu-ratio")
		assert.LessOrEqual(b, float64(large.elapsed)/float64(small.elapsed), 12.0)
	}
	return large
}

func timeJob(b *testing.B, binary string, rows int, flags []string) cost {
	var applied atomic.Int64
	s := newSite(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"id":%d}`, applied.Add(int64(bytes.Count(body, []byte(`"reference"`)))))
	}))
	file, err := os.Create(s.in)
	require.NoError(b, err)
	buffered := bufio.NewWriter(file)
	fmt.Fprintln(buffered, "reference,account,amount_cents,currency,memo")
	for i := range rows {
		fmt.Fprintf(buffered, "pay-%d,%08d,%d,EUR,Cashback for March\n", i, i*7%1e8, 100+i%25000)
	}
	require.NoError(b, buffered.Flush())
	require.NoError(b, file.Close())

	measured := measure(b, binary, s.args(append(flags, "--id", "reference", "--rate", "1e6")...))
	require.EqualValues(b, rows, applied.Load())
	return measured
}

// BenchmarkLargeAnswers gives each of 1,500 rows a response of 1 MiB, after a second.
func BenchmarkLargeAnswers(b *testing.B) {
	binary, answer := buildBinary(b), bytes.Repeat([]byte("x"), 1<<20)
	for b.Loop() {
		s := newSite(b, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			_, _ = w.Write(answer)
		}))
		s.write(numberedRows(1500))
		b.Setenv("BENCH_TOKEN", "a-credential-to-mask")
		measured := measure(b, binary, s.args("-H", "Authorization: ${BENCH_TOKEN}"))
		b.ReportMetric(measured.peakMB, "MB")
		assert.Less(b, measured.peakMB, 200.0)
	}
}

// BenchmarkResolveLargeAnswers reopens 1,000 rows, each with an answer of 500 KB.
func BenchmarkResolveLargeAnswers(b *testing.B) {
	binary, answer := buildBinary(b), bytes.Repeat([]byte("x"), 500_000)
	for b.Loop() {
		s := newSite(b, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(answer) }))
		s.write(numberedRows(1000))
		measure(b, binary, s.args("--id", "ref"))
		list := s.beside("list", s.ask(exitDone, "status", "--ids", "done"))
		measured := measure(b, binary, []string{"resolve", s.out, "--not-applied", list, "--allow", "reopen-done"})
		b.ReportMetric(measured.peakMB, "MB")
		assert.Less(b, measured.peakMB, 300.0)
	}
}

// measure reads the peak from /proc while the process lives, since the figure
// that wait gives can be the parent's.
func measure(b *testing.B, binary string, args []string) (c cost) {
	started, p := time.Now(), start(b, binary, args...)
	exited := make(chan int)
	go func() { exited <- p.wait() }()
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`)
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case code := <-exited:
			require.Equal(b, exitDone, code, p.printed.String())
			c.elapsed, c.cpu = time.Since(started), p.ProcessState.UserTime()+p.ProcessState.SystemTime()
			return c
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
			if found := peak.FindSubmatch(status); found != nil {
				kibibytes, _ := strconv.ParseFloat(string(found[1]), 64)
				c.peakMB = kibibytes * 1024 / 1e6
			}
		}
	}
}

func buildBinary(t testing.TB) string {
	binary := filepath.Join(t.TempDir(), "evenpace")
	built, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput()
	require.NoError(t, err, string(built))
	return binary
}
