package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// site is a server on loopback and a directory for one job.
type site struct {
	t            testing.TB
	url, in, out string
}

func newSite(t testing.TB, handler http.Handler) *site {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	dir := t.TempDir()
	return &site{t, server.URL, filepath.Join(dir, "input"), filepath.Join(dir, "results.jsonl")}
}

func roomyKard(options testserver.Options) *testserver.Server {
	return testserver.NewKard(testserver.KardLimits{Floor: 1e5}, options)
}

func roomyNoryo(options testserver.Options) *testserver.Server {
	return testserver.NewNoryo(testserver.Bucket{Capacity: 1e5, PerSecond: 1e5}, options)
}

func (s *site) write(content string) {
	require.NoError(s.t, os.WriteFile(s.in, []byte(content), 0o600))
}

func numberedRows(n int) string {
	var rows strings.Builder
	for i := range n {
		fmt.Fprintf(&rows, `{"ref":"r%d"}`+"\n", i)
	}
	return rows.String()
}

// args lets later flags override the usual ones.
func (s *site) args(more ...string) []string {
	args := append([]string{"run", s.in, "--url", s.url + "/pay", "--out", s.out, "--rate", "5000"}, more...)
	for i := len(args) - 2; i >= 0; i-- {
		if name, isFlag := strings.CutPrefix(args[i], "--"); isFlag && slices.Contains(singleFlags, name) && slices.Contains(args[i+2:], args[i]) {
			args = slices.Delete(args, i, i+2)
		}
	}
	return args
}

// transcript is what a command printed, on either stream.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// run requires the given exit code, and returns what was printed.
func (s *site) run(code int, more ...string) string {
	s.t.Helper()
	return s.execute(code, s.args(more...)...)
}

// ask is run for a command that takes the results.
func (s *site) ask(code int, command string, more ...string) string {
	s.t.Helper()
	return s.execute(code, append([]string{command, s.out}, more...)...)
}

// beside writes a file next to the results, and returns its path.
func (s *site) beside(name, content string) string {
	path := filepath.Join(filepath.Dir(s.out), name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *site) execute(code int, args ...string) string {
	s.t.Helper()
	var printed transcript
	got := execute(s.t.Context(), args, nil, &printed, &printed)
	require.Equal(s.t, code, got, printed.String())
	return printed.String()
}

func (s *site) read(path string) string {
	content, err := os.ReadFile(path)
	require.NoError(s.t, err)
	return string(content)
}

func (s *site) results() (lines []results.Line) {
	for text := range strings.Lines(s.read(s.out)) {
		var line results.Line
		require.NoError(s.t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}

func (s *site) outcomes() map[batch.Outcome]int {
	counts := map[batch.Outcome]int{}
	for _, line := range s.results() {
		counts[line.Outcome]++
	}
	return counts
}

func requestsIn(server *testserver.Server) (requests []string) {
	for _, write := range server.Ledger() {
		requests = append(requests, strings.TrimSpace(write.Method+" "+write.URI+" "+write.Body))
	}
	return requests
}
