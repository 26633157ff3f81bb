package job

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// ErrOldJournal means that there are signs of requests that the journal has no record of.
var ErrOldJournal = errors.New("the journal is behind")

// The results are a witness to the journal, but they lag while a run lasts. So
// until it has saved them, a run leaves its number in a marker beside them.
func (f Files) marker() string {
	return filepath.Join(filepath.Dir(f.Out), "."+filepath.Base(f.Out)+".running")
}

func (j *Job) mark() error {
	if j.home.Shared() {
		return nil
	}
	draft, err := scratch.NewDraft(j.home.marker())
	if err != nil {
		return err
	}
	defer draft.Discard()
	if _, err := fmt.Fprint(draft, j.batch.Runs()); err != nil {
		return err
	}
	return draft.Commit()
}

func (j *Job) unmark() { _ = os.Remove(j.home.marker()) }

// checkWitnesses follows a review of the whole input.
func (j *Job) checkWitnesses() error {
	h := j.home
	if h.Out == "" || slices.Contains(j.options.Allow, ErrOldJournal) {
		return nil
	}
	if !j.resuming && !exists(h.Out) { // a new job, or a killed one that the user has cleared away
		if !j.options.DryRun {
			j.unmark()
		}
		return nil
	}
	marked, _ := os.ReadFile(h.marker())
	if run, _ := strconv.Atoi(string(marked)); run > j.batch.Runs() && !h.Shared() {
		return fmt.Errorf("%w: it has no record of the last run for %s, which was cut off", ErrOldJournal, h.Out)
	}
	for line, err := range results.Read(h.Out) {
		if err != nil {
			break // results that were reshaped are no witness, and the run rewrites them
		} else if line.Attempts == 0 {
			continue
		}
		recorded, err := j.batch.Lookup(line.ID)
		if err != nil {
			return err
		}
		// With a database, --out may still hold an earlier job's rows.
		if recorded.Attempts >= line.Attempts || h.Shared() && recorded.Line == 0 {
			continue
		}
		if h.Shared() && h.hasCaughtUp(line) {
			break
		}
		return fmt.Errorf("%w: %s shows a request for the row %q that it has no record of", ErrOldJournal, h.Out, line.ID)
	}
	return nil
}

// hasCaughtUp says whether a line comes from a worker that is writing the same results now.
func (h *Home) hasCaughtUp(line results.Line) (recorded bool) {
	_, _ = h.inspect(func(result batch.Result) {
		recorded = recorded || result.ID == line.ID && result.Attempts >= line.Attempts
	})
	return recorded
}
