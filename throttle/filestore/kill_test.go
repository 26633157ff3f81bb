package filestore

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
)

const (
	writerVariable = "EVENPACE_TEST_WRITER"
	// padding makes a write long enough for a kill to land inside it.
	padding = 256 << 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerVariable); dir != "" {
		fmt.Fprintln(os.Stderr, countForEver(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// countForEver adds one to the count at each update, and prints what it stored.
func countForEver(dir string) error {
	store, err := New(dir)
	for err == nil {
		var count []byte
		err = store.Update(context.Background(), "count", day, func(now time.Time, state []byte) ([]byte, error) {
			count, _ = storetest.Increment(now, bytes.TrimSpace(state))
			return append(count, bytes.Repeat([]byte(" "), padding)...), nil
		})
		if err == nil {
			_, err = fmt.Printf("%s\n", count)
		}
		// The other writer polls for the lock, and needs a gap in which to find it free.
		time.Sleep(lockRetry / 4)
	}
	return err
}

// killWriter kills a writer some time after its first update, and returns the counts that it stored.
func killWriter(t *testing.T, dir string, after time.Duration) (counts []string) {
	writer := exec.Command(os.Args[0])
	writer.Env, writer.Stderr = append(os.Environ(), writerVariable+"="+dir), os.Stderr
	printed, err := writer.StdoutPipe()
	if !assert.NoError(t, err) || !assert.NoError(t, writer.Start()) {
		return nil
	}
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		if counts = append(counts, lines.Text()); len(counts) == 1 {
			time.AfterFunc(after, func() { _ = writer.Process.Kill() })
		}
	}
	_ = writer.Wait()
	assert.NotEmpty(t, counts)
	return counts
}

func TestKillsAtAnyMomentLoseNoUpdate(t *testing.T) {
	const writers, killsEach = 2, 15
	dir := t.TempDir()
	var stored [writers][]string
	var running sync.WaitGroup
	for i := range writers {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		running.Go(func() {
			for range killsEach {
				stored[i] = append(stored[i], killWriter(t, dir, time.Duration(random.IntN(10_000))*time.Microsecond)...)
			}
		})
	}
	running.Wait()

	// A lost or torn state would make some count come round again.
	seen := map[string]bool{}
	for _, count := range append(stored[0], stored[1]...) {
		require.False(t, seen[count], "%s was stored twice", count)
		seen[count] = true
	}
	last, err := strconv.Atoi(strings.TrimSpace(storetest.Peek(t, open(t, dir), "count")))
	require.NoError(t, err)
	assert.GreaterOrEqual(t, last, len(seen))
	assert.LessOrEqual(t, last, len(seen)+writers*killsEach, "a kill can fall between an update and its report")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(entries), 3, "the state, the lock and one draft")
}
