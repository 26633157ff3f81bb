package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"unicode/utf8"

	"github.com/evenpace-go/evenpace/batch"
)

// resultLine is one line of the output. The command never reads it back.
type resultLine struct {
	ID       string          `json:"id"`
	Line     int             `json:"line,omitempty"`
	Outcome  batch.Outcome   `json:"outcome"`
	Partial  bool            `json:"partial,omitempty"`
	Status   *int            `json:"status"`
	Body     json.RawMessage `json:"body"`
	Binary   []byte          `json:"body_base64,omitempty"`
	Cut      bool            `json:"truncated,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Attempts int             `json:"attempts"`
	Key      *string         `json:"key"`
}

func lineOf(result batch.Result) (line resultLine, err error) {
	line = resultLine{
		ID: result.ID, Line: result.Line, Outcome: result.Outcome, Partial: result.Partial,
		Cut: result.Truncated, Reason: result.Reason, Attempts: result.Attempts,
	}
	if result.Status != 0 {
		line.Status = &result.Status
	}
	if result.Key != "" {
		line.Key = &result.Key
	}
	switch {
	case len(result.Body) == 0:
	case !utf8.Valid(result.Body):
		line.Binary = result.Body
	case json.Valid(result.Body):
		line.Body = result.Body
	default:
		line.Body, err = json.Marshal(string(result.Body))
	}
	return line, err
}

// resultFile writes whole lines only, so that a killed run leaves none torn.
type resultFile struct {
	mu      sync.Mutex
	file    *os.File
	pending bytes.Buffer
	encoder *json.Encoder
	err     error
}

func createResults(path string) (*resultFile, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	r := &resultFile{file: file}
	r.encoder = json.NewEncoder(&r.pending)
	r.encoder.SetEscapeHTML(false)
	return r, nil
}

// write keeps returning the first error.
func (r *resultFile) write(result batch.Result) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	line, err := lineOf(result)
	if r.err = cmp.Or(r.err, err); r.err == nil {
		r.err = r.encoder.Encode(line)
	}
	if r.pending.Len() >= 64<<10 {
		r.flushLocked()
	}
	return r.err
}

func (r *resultFile) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushLocked()
}

func (r *resultFile) flushLocked() {
	if r.err == nil {
		_, r.err = r.pending.WriteTo(r.file)
	}
}

func (r *resultFile) close() error {
	r.flush()
	return cmp.Or(r.err, r.file.Sync(), r.file.Close())
}

// replaceResults writes the final output, in the input's order, in one step. It
// counts every result even if it cannot write them.
func replaceResults(path string, results iter.Seq2[batch.Result, error], counts *tally) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".evenpace")
	defer os.Remove(draft)
	file, failure := createResults(draft)
	if old, err := os.Stat(path); err == nil && failure == nil {
		_ = file.file.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	for result, err := range results {
		if err != nil {
			failure = err
			break
		}
		if counts.add(result); failure == nil {
			failure = file.write(result)
		}
	}
	if file != nil {
		failure = cmp.Or(failure, file.close())
	}
	if failure != nil {
		return failure
	}
	return os.Rename(draft, path)
}

// checkPaths refuses to overwrite anything but the job's own results, and says
// whether there is a journal to resume.
func checkPaths(f *runFlags) (resuming bool, err error) {
	// A file that cannot be examined is reported when it is opened.
	source, _ := os.Stat(f.input)
	out, _ := os.Stat(f.out)
	journal, _ := os.Stat(f.journal)
	resuming = journal != nil && journal.Size() > 0
	switch {
	case f.out == "-" || out != nil && !out.Mode().IsRegular():
		return false, errors.New("--out must be an ordinary file, because each run rewrites it")
	case os.SameFile(source, out), os.SameFile(source, journal), os.SameFile(out, journal), f.out != "" && samePath(f.out, f.journal):
		return false, errors.New("the input, --out and the journal must be three different files")
	case out != nil && out.Size() > 0 && !resuming:
		return false, fmt.Errorf("%s exists but its journal %s does not, so every row would be sent. "+
			"To resume, restore the journal or name it with --journal; to start a new job, choose another --out", f.out, f.journal)
	}
	return resuming, nil
}

func samePath(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}
