package job

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// inspect is batch.Inspect, with a word on where the journal was looked for.
func (f Files) inspect(each func(batch.Result)) (batch.Status, error) {
	status, err := batch.Inspect(f.journal(), each)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no journal %s; name the file that run had as --out, and give --journal if run had it", f.journal())
	}
	return status, err
}

// Status says where a job stands. It disturbs no run.
func Status(f Files) (batch.Status, error) {
	status, err := f.inspect(nil)
	if err != nil || status.Running || status.Untried > 0 {
		return status, err
	}
	// A journal of format 1 does not say how large the input was, but the results do.
	for line, err := range results.Read(f.Out) {
		if err == nil && line.Untried() {
			status.Untried++
			status.NotSent++
		}
	}
	return status, nil
}

// List passes to each the id of every row of the input with an outcome. It
// returns how many more there are that no run has reached, and so cannot be named.
func List(f Files, outcome batch.Outcome, each func(id string)) (unnamed int, err error) {
	status, err := f.inspect(func(result batch.Result) {
		if result.Outcome == outcome && !result.Absent {
			each(result.ID)
		}
	})
	if err != nil || outcome != batch.NotSent {
		return 0, err
	}
	unnamed = status.Untried
	for line, err := range results.Read(f.Out) {
		if err != nil {
			return 0, err
		}
		if line.Untried() {
			each(line.ID)
			unnamed--
		}
	}
	return max(0, unnamed), nil
}
