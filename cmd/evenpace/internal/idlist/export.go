package idlist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// Cell is one value of an export.
type Cell struct {
	// Column is "column 2", a JSON path such as "data.ref", or WholeLine.
	Column string
	Text   string
	Line   int
}

// WholeLine is the one column of a plain list. A table has it too, since it
// may be a list of ids that hold commas.
const WholeLine = "the whole line"

// Spoilt says why a cell cannot be compared with an id, or is nil. That matters only in the column of ids.
func (c Cell) Spoilt() error {
	switch {
	case strings.ContainsRune(c.Text, utf8.RuneError):
		return fmt.Errorf("line %d: %.40q is not UTF-8 text; save the file as UTF-8", c.Line, c.Text)
	case input.Value{Text: c.Text}.Rounded():
		return fmt.Errorf("line %d: a spreadsheet has rounded %q; use the export as it was before a spreadsheet saved it", c.Line, c.Text)
	}
	return nil
}

// beginsJSON is false of a list of ids in braces or brackets. It looks past a comment or
// a Markdown fence, so that the fault is found there and not in the JSON's commas.
var beginsJSON = regexp.MustCompile(`^(\s*(#|//|\x60{3}).*\n)*\s*(\[\s*([]["{]|-?[0-9]+\s*[],])|\{\s*["}])`)

// Cells yields every value that is not empty in a provider's export, headings
// too. The export is a plain list, a table, or any number of JSON documents.
// Errors begin with name, and end the reading.
func Cells(file io.Reader, name string) iter.Seq2[Cell, error] {
	return func(yield func(Cell, error) bool) {
		err := readExport(file, func(cell Cell) bool {
			cell.Text = strings.TrimSpace(cell.Text)
			return cell.Text == "" || yield(cell, nil)
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(Cell{}, fmt.Errorf("%s: %w", name, err))
		}
	}
}

var errEnough = errors.New("no more cells are wanted")

func readExport(file io.Reader, yield func(Cell) bool) error {
	decoded, err := input.Leniently(file)
	if err != nil {
		return err
	}
	text, sample, err := input.Sample(decoded)
	if err != nil {
		return err
	}
	if beginsJSON.Match(sample) {
		return readDocuments(text, yield)
	}
	records := input.Records(text, sample)
	if records == nil {
		return readLines(text, func(entry Entry) bool { return yield(Cell{WholeLine, unshield(entry.ID), entry.Line}) })
	}
	for record, err := range records {
		if err != nil {
			return err
		}
		for at, cell := range record.Cells {
			if !yield(Cell{"column " + strconv.Itoa(at+1), unshield(trimMark(cell)), record.Line}) {
				return nil
			}
		}
		if !yield(Cell{WholeLine, unshield(unquote(trimMark(string(record.Written)))), record.Line}) {
			return nil
		}
	}
	return nil
}

// unshield undoes the ways in which exports keep a spreadsheet from changing a cell: ="007" and '+15550100.
func unshield(cell string) string {
	if quoted, isFormula := strings.CutPrefix(cell, `="`); isFormula && strings.HasSuffix(quoted, `"`) {
		return quoted[:len(quoted)-1]
	}
	return input.Unescape(cell)
}

// deepest is far more nesting than an export has.
const deepest = 100

// documents walks JSON a token at a time, since one document may be the whole of a large export.
type documents struct {
	decoder *json.Decoder
	yield   func(Cell) bool
	// ahead is the text from the offset passed on, which is on the given line.
	ahead  bytes.Buffer
	passed int64
	line   int
}

func readDocuments(text io.Reader, yield func(Cell) bool) error {
	d := &documents{yield: yield, line: 1}
	d.decoder = json.NewDecoder(io.TeeReader(text, &d.ahead))
	d.decoder.UseNumber()
	for {
		token, err := d.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = d.walk(token, "", 0, false)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("line %d: the file ends before its JSON does, so the export is incomplete", d.line)
		} else if _, invalid := errors.AsType[*json.SyntaxError](err); invalid {
			rest := d.ahead.Bytes()
			line := d.line + bytes.Count(rest[:len(rest)-len(bytes.TrimLeft(rest, " \t\r\n"))], []byte("\n"))
			return fmt.Errorf("line %d: %w", line, input.OrMarkup(rest, fmt.Errorf("not valid JSON: %w", err)))
		} else if err != nil {
			return err
		}
	}
}

func (d *documents) next() (json.Token, error) {
	token, err := d.decoder.Token()
	d.line += bytes.Count(d.ahead.Next(int(d.decoder.InputOffset()-d.passed)), []byte("\n"))
	d.passed = d.decoder.InputOffset()
	return token, err
}

// walk yields the cells of the value that token begins. An array inArray is a row of a table.
func (d *documents) walk(token json.Token, path string, depth int, inArray bool) error {
	open, nested := token.(json.Delim)
	switch {
	case token == nil:
		return nil
	case !nested && d.yield(Cell{cmp.Or(strings.TrimPrefix(path, "."), "the array"), fmt.Sprint(token), d.line}):
		return nil
	case !nested:
		return errEnough
	case depth == deepest:
		return fmt.Errorf("line %d: the JSON is nested deeper than the limit of %d levels", d.line, deepest)
	}
	for at := 0; ; at++ {
		token, err := d.next()
		if err != nil || token == json.Delim('}') || token == json.Delim(']') {
			return err
		}
		inner := path
		if open == '{' {
			inner = fmt.Sprintf("%s.%.100s", path, token)
			token, err = d.next()
		} else if _, deeper := token.(json.Delim); !deeper && inArray {
			inner = fmt.Sprintf("%s.%d", path, at+1)
		}
		if err == nil {
			err = d.walk(token, inner, depth+1, open == '[')
		}
		if err != nil {
			return err
		}
	}
}
