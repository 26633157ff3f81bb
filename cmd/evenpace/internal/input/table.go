package input

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const headerHint = "if the column names are on another line, pass --header-line"

// table is a CSV file's header.
type table struct {
	layout
	names   []string // empty for an unused column
	columns map[string]int
	misses  map[string]error
	allRows bool
	edges   edges
	// comment is the line of the first row that begins as a comment does.
	comment int
}

func newCSVReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
	return reader
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			count++
		}
	}
	return count
}

func readTable(text *bufio.Reader, sample []byte, options Options, yield func(*Row, error) bool) error {
	found, err := findLayout(sample, options)
	if err != nil || found.headerLine == 0 {
		return err
	}
	// What stands above the header need not be valid CSV.
	above := found.headerLine - 1
	for skipped := 0; skipped < above; {
		if _, err := text.ReadSlice('\n'); err == nil {
			skipped++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	var unparsed bytes.Buffer
	leashed := &leash{Reader: io.TeeReader(text, &unparsed)}
	reader := newCSVReader(leashed, found.delimiter)
	reader.TrimLeadingSpace = found.spaced
	var t *table
	for next := found.headerLine; ; leashed.rowStart = reader.InputOffset() {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) && t != nil {
			if t.comment > 0 {
				options.OnLayout(fmt.Sprintf("%s. Line %d begins like a comment, but fits the columns and counts as a row", t, t.comment))
			}
			return t.edges.stray()
		} else if err != nil {
			return csvFault(err, next)
		}
		line, _ := reader.FieldPos(0)
		lastLine, _ := reader.FieldPos(len(cells) - 1)
		line, next = above+line, above+lastLine+strings.Count(cells[len(cells)-1], "\n")+1
		written := bytes.TrimLeft(unparsed.Next(int(reader.InputOffset()-leashed.rowStart)), "\n")
		if err := found.checkQuotes(written, cells); err != nil {
			return &LineError{line, orMarkup(written, err)}
		}
		switch {
		case reader.InputOffset()-leashed.rowStart > MaxRow+1:
			return &LineError{line, errTooLong}
		case filled(cells) == 0:
		case t == nil:
			if t, err = newTable(found, cells, options); err != nil {
				return &LineError{line, err}
			}
			options.OnLayout(t.String())
		case !yield(t.row(line, written, cells)):
			return nil
		}
	}
}

func csvFault(err error, line int) error {
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, errTooLong):
		return faultAt(line, "%w; is a quote left open?", errTooLong)
	}
	return err
}

func newTable(found layout, header []string, options Options) (*table, error) {
	t := &table{layout: found, columns: map[string]int{}, misses: map[string]error{}, allRows: options.AllRows}
	for i, cell := range header {
		name := strings.TrimSpace(cell)
		if _, repeated := t.columns[name]; repeated {
			return nil, fmt.Errorf("more than one column is named %q; %s", name, headerHint)
		}
		if t.names = append(t.names, name); name != "" {
			t.columns[name] = i
		}
	}
	for t.names[len(t.names)-1] == "" {
		t.names = t.names[:len(t.names)-1]
	}
	for _, names := range options.Columns {
		if _, _, err := (&Row{table: t, cells: header}).First(names); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *table) String() string {
	return fmt.Sprintf("CSV, with columns %s on line %d", listOf(t.names), t.headerLine)
}

func (t *table) column(name string) (int, error) {
	if i, known := t.columns[name]; known {
		return i, nil
	}
	if err := t.misses[name]; err != nil {
		return 0, err
	}
	i, err := find(t.names, name, "column")
	if err == nil {
		t.columns[name] = i
	} else {
		t.misses[name] = err
	}
	return i, err
}

func (t *table) row(line int, written []byte, cells []string) (*Row, error) {
	if len(cells) < len(t.names) || filled(cells[len(t.names):]) > 0 {
		return nil, &LineError{line, orMarkup(written, fmt.Errorf(
			"the header on line %d has %d cells and this row has %d; a cell that holds %q needs quotes, and %s",
			t.headerLine, len(t.names), len(cells), t.delimiter, headerHint))}
	}
	for i, name := range t.names {
		if name == "" && !isBlank(cells[i]) {
			return nil, faultAt(line, "column %d has a value but no name on line %d; %s", i+1, t.headerLine, headerHint)
		}
	}
	isName := func(cell, name string) bool {
		return strings.EqualFold(strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")), name)
	}
	if slices.EqualFunc(cells[:len(t.names)], t.names, isName) {
		return nil, faultAt(line, "the header is repeated here; remove it")
	}
	row := &Row{Line: line, table: t, cells: cells}
	if t.allRows {
		return row, nil
	}
	if isFence(written) {
		return nil, faultAt(line, "%w, or pass --all-rows to send it", errFence)
	}
	// A row that fits the table is data, but the user should hear of one that may not be.
	if t.comment == 0 && bytes.HasPrefix(written, []byte("# ")) {
		t.comment = line
	}
	if isTotal(cells) {
		return nil, faultAt(line, "this row looks like a total; %s", strayHint)
	}
	t.edges.add(row)
	return row, nil
}
