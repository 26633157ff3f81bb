package results

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// maxColumns is as many as a spreadsheet has, less the report's own.
const maxColumns = 16_384 - 3

// Columns collects the input's columns, in the order that they first appear.
// Rows of JSON can each bring new ones.
type Columns struct {
	names []string
	// index holds the places of the columns of each name, which a row may repeat.
	index map[string][]int
	// latest is the names of the latest row, and places where each goes. Most rows have the same.
	latest []string
	places []int
}

// Add takes in a row's columns.
func (c *Columns) Add(row *input.Row) error {
	names, _ := row.Columns()
	if c.placesOf(names); len(c.names) > maxColumns {
		return fmt.Errorf("the rows have more than %d different fields, which no spreadsheet can show", maxColumns)
	}
	return nil
}

func (c *Columns) placesOf(names []string) []int {
	if slices.Equal(names, c.latest) {
		return c.places
	}
	if c.index == nil {
		c.index = map[string][]int{}
	}
	c.latest, c.places = names, c.places[:0]
	met := make(map[string]int, len(names))
	for _, name := range names {
		if met[name] == len(c.index[name]) {
			c.index[name], c.names = append(c.index[name], len(c.names)), append(c.names, name)
		}
		c.places = append(c.places, c.index[name][met[name]])
		met[name]++
	}
	return c.places
}

// IsReport says whether a report may take the place of what is at path: nothing, an empty file or a report.
func IsReport(path string) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	return err == nil && (info.Size() == 0 || input.IsReport(file)), err
}

// Report is a CSV file of the input's columns, and each row's picks, outcome,
// status and message. Package input describes it, since it reads one too.
type Report struct {
	path    string
	columns *Columns
	picks   []string
	rows    *scratch.File
	writer  *csv.Writer
	record  []string
	accents bool
	err     error
}

// NewReport starts a report that replaces the file at path when it is closed.
// If it fails, writes do nothing and Close returns the error.
func NewReport(path string, columns *Columns, picks ...string) *Report {
	r := &Report{path: path, columns: columns, picks: picks}
	if r.rows, r.err = scratch.NewFile(filepath.Dir(path)); r.err != nil {
		return r
	}
	r.writer = csv.NewWriter(r.rows)
	r.record = slices.Clone(columns.names)
	for _, name := range slices.Concat(picks, input.OutcomeColumns) {
		for slices.ContainsFunc(r.record, func(earlier string) bool { return strings.EqualFold(earlier, name) }) {
			name = input.RenamePrefix + name
		}
		r.record = append(r.record, name)
	}
	r.writeRecord()
	return r
}

// Write adds a row, which Columns.Add has seen.
func (r *Report) Write(row *input.Row, result batch.Result) {
	if r.err != nil {
		return
	}
	r.record = r.record[:len(r.columns.names)]
	clear(r.record)
	names, cells := row.Columns()
	for i, place := range r.columns.placesOf(names) {
		r.record[place] = cells[i]
	}
	for _, name := range r.picks {
		r.record = append(r.record, cellOf(result.Picks[name]))
	}
	status := ""
	if result.Status != 0 {
		status = strconv.Itoa(result.Status)
	}
	r.record = append(r.record, string(result.Outcome), status, messageOf(result))
	r.writeRecord()
}

func cellOf(pick json.RawMessage) string {
	if len(pick) == 0 || string(pick) == "null" {
		return ""
	}
	return input.ValueOf(pick).Text
}

// undecodable would stop the next job from reading the report.
var undecodable = strings.NewReplacer("\x00", "?", "\uFFFD", "?")

func messageOf(result batch.Result) string {
	message := result.Message()
	if strings.Contains(result.Reason, message) {
		message = result.Reason
	} else if result.Reason != "" {
		message = result.Reason + ": " + message
	}
	return undecodable.Replace(strings.ToValidUTF8(message, "?"))
}

func (r *Report) writeRecord() {
	for i, cell := range r.record {
		r.record[i] = input.Escape(cell)
		r.accents = r.accents || len(cell) != utf8.RuneCountInString(cell)
	}
	r.err = r.writer.Write(r.record)
}

// Close finishes the report, or throws it away if failure is not nil.
func (r *Report) Close(failure error) error {
	if r.rows == nil {
		return cmp.Or(failure, r.err)
	}
	defer r.rows.Close()
	r.writer.Flush()
	if err := cmp.Or(failure, r.err, r.writer.Error()); err != nil {
		return err
	}
	draft, err := scratch.NewDraft(r.path)
	if err != nil {
		return err
	}
	// Without the mark Excel reads UTF-8 as a legacy encoding. Plain ASCII needs none.
	mark := ""
	if r.accents {
		mark = "\uFEFF"
	}
	_, err = io.Copy(draft, io.MultiReader(strings.NewReader(mark), io.NewSectionReader(r.rows, 0, math.MaxInt64)))
	return finish(draft, err)
}
