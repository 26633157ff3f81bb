// Package results writes what a job has to show: its results in JSON Lines, and
// its report for a spreadsheet. Both are views of the journal, which is the record.
package results

import (
	"bufio"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"os"
	"unicode/utf8"

	"github.com/evenpace-go/evenpace/batch"
)

// Line is one line of the results.
type Line struct {
	ID       string                     `json:"id"`
	Line     int                        `json:"line,omitempty"`
	Outcome  batch.Outcome              `json:"outcome"`
	Partial  bool                       `json:"partial,omitempty"`
	Status   *int                       `json:"status"`
	Picks    map[string]json.RawMessage `json:"picks,omitempty"`
	Body     json.RawMessage            `json:"body"`
	Binary   []byte                     `json:"body_base64,omitempty"`
	Cut      bool                       `json:"truncated,omitempty"`
	Reason   string                     `json:"reason,omitempty"`
	Attempts int                        `json:"attempts"`
	Key      *string                    `json:"key"`
}

func lineOf(result batch.Result) Line {
	line := Line{
		ID: result.ID, Line: result.Line, Outcome: result.Outcome, Partial: result.Partial,
		Cut: result.Truncated, Reason: result.Reason, Attempts: result.Attempts, Picks: result.Picks,
	}
	if status := result.Status; status != 0 {
		line.Status = &status
	}
	if key := result.Key; key != "" {
		line.Key = &key
	}
	switch {
	case len(result.Body) == 0:
	case !utf8.Valid(result.Body):
		line.Binary = result.Body
	case json.Valid(result.Body):
		line.Body = result.Body
	default:
		line.Body, _ = json.Marshal(string(result.Body)) // a string cannot fail to encode
	}
	return line
}

// Untried says that no request has carried the row, so that the journal does not know it.
func (l Line) Untried() bool { return l.Outcome == batch.NotSent && l.Attempts == 0 }

// ErrNotResults means that a file holds something other than results.
var ErrNotResults = errors.New("it does not hold the results of a run")

// longestLine allows for a response of 1 MiB in which every byte is escaped.
const longestLine = 8 << 20

// Read yields the lines of the results at path, and none if there is no such file.
func Read(path string) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(Line{}, err)
			}
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, longestLine)
		for first := true; lines.Scan(); first = false {
			var line Line
			if json.Unmarshal(lines.Bytes(), &line) == nil && line.Outcome != "" {
				if !yield(line, nil) {
					return
				}
			} else if first || lines.Scan() { // the last line may be still being written
				yield(Line{}, &fs.PathError{Op: "read", Path: path, Err: ErrNotResults})
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(Line{}, &fs.PathError{Op: "read", Path: path, Err: err})
		}
	}
}
