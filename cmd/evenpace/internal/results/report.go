package results

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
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
	index map[string]int
}

// cellsOf gives a JSON row that is not an object one column.
func cellsOf(row *input.Row) (names, cells []string) {
	if names, cells = row.Columns(); len(names) == 0 {
		if whole := row.JSON(); whole[0] != '{' {
			return []string{"row"}, []string{string(whole)}
		}
	}
	return names, cells
}

// Add takes in a row's columns.
func (c *Columns) Add(row *input.Row) error {
	names, _ := cellsOf(row)
	for _, name := range names {
		if _, known := c.index[name]; known {
			continue
		}
		if len(c.names) == maxColumns {
			return fmt.Errorf("the rows have more than %d different fields, which no spreadsheet can show", maxColumns)
		}
		if c.index == nil {
			c.index = map[string]int{}
		}
		c.index[name], c.names = len(c.names), append(c.names, name)
	}
	return nil
}

// Report is a CSV file of the input's columns, and each row's outcome, status and message.
type Report struct {
	path    string
	columns *Columns
	rows    *scratch.File
	writer  *csv.Writer
	record  []string
	accents bool
	err     error
}

// NewReport starts a report that replaces the file at path when it is closed.
// If it fails, writes do nothing and Close returns the error.
func NewReport(path string, columns *Columns) *Report {
	r := &Report{path: path, columns: columns}
	if r.rows, r.err = scratch.NewFile(filepath.Dir(path)); r.err != nil {
		return r
	}
	r.writer = csv.NewWriter(r.rows)
	r.record = slices.Clone(columns.names)
	for _, name := range []string{"outcome", "status", "message"} {
		for slices.ContainsFunc(columns.names, func(own string) bool { return strings.EqualFold(own, name) }) {
			name = "evenpace_" + name
		}
		r.record = append(r.record, name)
	}
	r.writeRecord()
	return r
}

// Write adds a row.
func (r *Report) Write(row *input.Row, result batch.Result) {
	if r.err != nil {
		return
	}
	clear(r.record)
	names, cells := cellsOf(row)
	for i, name := range names {
		r.record[r.columns.index[name]] = cells[i]
	}
	own := r.record[len(r.columns.names):]
	own[0], own[2] = string(result.Outcome), result.Message()
	if result.Status != 0 {
		own[1] = strconv.Itoa(result.Status)
	}
	if result.Reason != "" {
		own[2] = strings.TrimSuffix(result.Reason+": "+own[2], ": ")
	}
	r.writeRecord()
}

func (r *Report) writeRecord() {
	for i, cell := range r.record {
		r.record[i] = asText(cell)
		r.accents = r.accents || len(cell) != utf8.RuneCountInString(cell)
	}
	r.err = r.writer.Write(r.record)
}

var negativeNumber = regexp.MustCompile(`^-[0-9]+([.,][0-9]+)*$`)

// asText puts an apostrophe before a cell that a spreadsheet would run as a formula.
func asText(cell string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, unicode.IsSpace))
	formula := strings.ContainsRune("=+-@＝＋－＠", first) && !negativeNumber.MatchString(cell)
	if formula || strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r") {
		return "'" + cell
	}
	return cell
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
	draft, target, err := createDraft(r.path)
	if err != nil {
		return err
	}
	// Without the mark Excel reads UTF-8 as a legacy encoding. Plain ASCII needs none.
	mark := ""
	if r.accents {
		mark = "\uFEFF"
	}
	_, err = io.Copy(draft, io.MultiReader(strings.NewReader(mark), io.NewSectionReader(r.rows, 0, math.MaxInt64)))
	return finishDraft(draft, target, err)
}
