package input

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const headerHint = "if the column names are on another line, pass --header-line"

// table is a CSV file's header, and what its rows have shown so far.
type table struct {
	layout
	options *Options
	index
	// keys are the names as a JSON object has them, with the colon.
	keys [][]byte
	// width counts the header's cells, with the unnamed ones at its end that names leaves out.
	width int
	// sent and hidden are the columns that go into a request, and that hold a credential.
	sent, hidden []int
	// outcome is the place of that column if the file is a report, and otherwise -1.
	outcome int
	edges   edges
}

func readTable(text *bufio.Reader, sample []byte, options *Options, yield func(*Row, error) bool) error {
	found, err := findLayout(sample, options)
	if err != nil || found.headerLine == 0 {
		return err
	}
	var t *table
	if options.Header != nil {
		if t, err = newTable(found, options.Header, options); err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
	}
	for record, err := range found.records(text) {
		switch {
		case err != nil:
			return err
		case t == nil:
			if t, err = newTable(found, record.Cells, options); err != nil {
				return &LineError{record.Line, err}
			}
		case !yield(t.row(record)):
			return nil
		}
	}
	if t == nil {
		return nil
	}
	return t.edges.stray()
}

func newTable(found layout, header []string, options *Options) (*table, error) {
	t := &table{layout: found, options: options, index: index{noun: "column"}, width: len(header)}
	for _, cell := range header[:width(header)] {
		t.names = append(t.names, strings.TrimSpace(cell))
	}
	if t.outcome = outcomeColumn(t.names); t.outcome >= 0 {
		for i, name := range t.names {
			t.names[i] = Unescape(name)
		}
	}
	for _, names := range options.Columns {
		at, err := t.first(names)
		if err != nil {
			return nil, err
		}
		t.sent = append(t.sent, at)
	}
	for at, name := range t.names {
		t.keys = append(t.keys, append(AppendString(nil, name), ':'))
		if options.OnlyColumns || name == "" {
			continue
		}
		if _, err := t.find(name); err != nil {
			return nil, fmt.Errorf("%w; rename one, or choose the columns to send with --body; %s", err, headerHint)
		}
		t.sent = append(t.sent, at)
	}
	t.hidden = t.placesOf(options.Credentials)
	options.OnLayout(fmt.Sprintf("CSV, with columns %s %s", listOf(t.names), t.source()))
	return t, nil
}

func (t *table) source() string {
	if t.options.Header != nil {
		return "from --columns"
	}
	return fmt.Sprintf("on line %d", t.headerLine)
}

func (t *table) row(record Record) (*Row, error) {
	if missing := len(t.names) - len(record.Cells); missing > 0 && t.options.ShortRows {
		record.Cells = append(record.Cells, make([]string, missing)...)
	}
	row := &Row{Line: record.Line, options: t.options, table: t, cells: record.Cells, written: record.Written}
	if t.outcome >= 0 {
		for i, cell := range row.cells {
			row.cells[i] = Unescape(cell)
		}
	}
	err := t.checkShape(row.cells)
	if row.misshapen = err != nil; row.misshapen {
		err = OrMarkup(record.Written, err)
	} else if !t.options.AllRows {
		err = t.doubt(row)
	}
	if err != nil {
		return row, &LineError{record.Line, err}
	}
	t.decimalComma = t.decimalComma || slices.ContainsFunc(row.cells, hasDecimalComma)
	return row, nil
}

func (t *table) checkShape(cells []string) error {
	mismatch := func(advice string) error {
		return fmt.Errorf("the header %s has %d cells and this row has %d; %s, and %s", t.source(), len(t.names), len(cells), advice, headerHint)
	}
	switch {
	case len(cells) < len(t.names):
		return mismatch("to take the missing cells as empty pass --short-rows")
	case filled(cells[len(t.names):]) > 0 && (!t.options.OnlyColumns || len(cells) != t.width):
		return mismatch(fmt.Sprintf("a cell that holds %q needs quotes", t.delimiter))
	}
	for i, name := range t.names {
		if name == "" && !t.options.OnlyColumns && !isBlank(cells[i]) {
			return fmt.Errorf("column %d has a value but no name %s; name it, or choose the columns to send with --body; %s", i+1, t.source(), headerHint)
		}
	}
	isName := func(cell, name string) bool {
		return strings.EqualFold(strings.TrimSpace(strings.TrimPrefix(cell, "\ufeff")), name)
	}
	if slices.EqualFunc(cells[:len(t.names)], t.names, isName) {
		return errors.New("the header is repeated here; remove it")
	}
	return nil
}

// doubt refuses a row that fits the table, but that the user is unlikely to mean as it stands.
func (t *table) doubt(row *Row) error {
	switch {
	case isFence(row.written):
		return fmt.Errorf("%w, or pass --all-rows to send it", errFence)
	case isComment(row.written, t.hashed):
		return fmt.Errorf("%w, or pass --all-rows to send it", errComment)
	case isTotal(row.cells) || isFooter(row.cells):
		return errors.New("this row looks like a total or a rule; " + strayHint)
	}
	// A report's row is no stray, though it lacks its picks.
	row.dismissed = t.outcome >= 0 && isOutcome(row.cells[t.outcome])
	t.edges.add(row)
	return nil
}

// CheckDigits refuses a CSV row in which a spreadsheet may have rounded a cell that is sent.
func (r *Row) CheckDigits() error {
	if r.table == nil || r.options.AllRows {
		return nil
	}
	for _, at := range r.table.sent {
		if (Value{Text: r.cells[at]}).Rounded() {
			return fmt.Errorf("%.40q is %q, which a spreadsheet may have rounded; format the column as text, or pass --all-rows to send it as it is",
				r.table.names[at], r.cells[at])
		}
	}
	return nil
}
