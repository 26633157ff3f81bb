//go:build unix

package progress

import (
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
)

// screen is as much of a terminal as the bar uses: it overwrites after a carriage return.
type screen struct {
	mu     sync.Mutex
	shown  strings.Builder
	widest int
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown.Write(p)
}

func (s *screen) lines() (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for text := range strings.SplitSeq(s.shown.String(), "\n") {
		var line []rune
		for stroke := range strings.SplitSeq(text, "\r") {
			over := []rune(stroke)
			line = append(over, line[min(len(line), len(over)):]...)
		}
		s.widest = max(s.widest, len(line))
		lines = append(lines, strings.TrimSpace(string(line)))
	}
	return lines
}

func TestTheBarOnATerminal(t *testing.T) {
	const columns = 50
	outside, terminal, err := pty.Open()
	require.NoError(t, err)
	defer outside.Close()
	require.NoError(t, pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: columns}))
	var s screen
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(&s, outside) // ends with an error when the terminal closes
	}()
	shows := func(text string) {
		require.Eventually(t, func() bool { lines := s.lines(); return strings.HasPrefix(lines[len(lines)-1], text) }, time.Minute, 10*time.Millisecond, text)
	}

	d := Start(terminal, limited(10))
	for range 4 {
		d.Add(batch.Result{Outcome: batch.Done})
	}
	shows("40% |████      |  4/10, ")
	d.Say("a warning\x1b[2J")
	d.Add(batch.Result{Outcome: batch.Rejected})
	shows("50% |█████     |  5/10, ")
	d.Finish()
	require.NoError(t, terminal.Close())
	<-copied

	assert.Equal(t, []string{`a warning\x1b[2J`, ""}, s.lines(), "the bar is redrawn in place, and wiped at the end")
	assert.Less(t, s.widest, columns)
}
