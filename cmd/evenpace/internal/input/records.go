package input

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"strings"
)

// Record is one row of a CSV file, whether a header, data or a note.
type Record struct {
	Line  int
	Cells []string
	// Written is the text that it was read from, and is valid until the next is yielded.
	Written []byte
}

func newCSVReader(text io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
	return reader
}

// records yields those that are not blank, from the header's line on. It ends at the first error.
func (l layout) records(text *bufio.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := l.readRecords(text, yield); err != nil && !errors.Is(err, io.EOF) {
			yield(Record{}, err)
		}
	}
}

func (l layout) readRecords(text *bufio.Reader, yield func(Record, error) bool) error {
	// What stands above the header need not be valid CSV.
	above := l.headerLine - 1
	for skipped := 0; skipped < above; {
		if _, err := text.ReadSlice('\n'); err == nil {
			skipped++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	var unparsed bytes.Buffer
	leashed := &leash{Reader: io.TeeReader(text, &unparsed)}
	reader := newCSVReader(leashed, l.delimiter)
	reader.TrimLeadingSpace = l.spaced
	for next := l.headerLine; ; leashed.rowStart = reader.InputOffset() {
		cells, err := reader.Read()
		if errors.Is(err, errTooLong) {
			return faultAt(next, "%w; is a quote left open?", errTooLong)
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		lastLine, _ := reader.FieldPos(len(cells) - 1)
		line, next = above+line, above+lastLine+strings.Count(cells[len(cells)-1], "\n")+1
		written := bytes.TrimLeft(unparsed.Next(int(reader.InputOffset()-leashed.rowStart)), "\n")
		if err := l.checkQuotes(written, cells); err != nil {
			return &LineError{line, OrMarkup(written, err)}
		}
		if reader.InputOffset()-leashed.rowStart > MaxRow+1 {
			return &LineError{line, errTooLong}
		}
		if filled(cells) > 0 && !yield(Record{line, cells, bytes.TrimSuffix(written, []byte("\n"))}, nil) {
			return nil
		}
	}
}

func filled(cells []string) (count int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			count++
		}
	}
	return count
}

// Records reads a table whose header does not matter, given its start as a
// sample. It returns nil if nothing parts the lines into cells.
func Records(text *bufio.Reader, sample []byte) iter.Seq2[Record, error] {
	var best layout
	most, usual := 0, 0
	// A comma is the likeliest to be part of a cell, so it loses a tie.
	for _, delimiter := range "\t;|," {
		rowsOfWidth := map[int]int{}
		for _, row := range sampleOf(sample, delimiter, 1) {
			cells := len(row.Cells)
			if rowsOfWidth[cells]++; cells > 1 && rowsOfWidth[cells] > most {
				best = layout{delimiter: delimiter, headerLine: 1, spaced: delimiter != '\t'}
				most, usual = rowsOfWidth[cells], cells
			}
		}
	}
	if most == 0 {
		return nil
	}
	if separatorLine.Match(sample) {
		best.headerLine = 2
	}
	return func(yield func(Record, error) bool) {
		inTable := false
		for record, err := range best.records(text) {
			if inTable = inTable || len(record.Cells) == usual; inTable && width(record.Cells) > usual {
				err = faultAt(record.Line, "this row has %d cells and most have %d; a cell that holds %q needs quotes", len(record.Cells), usual, best.delimiter)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}
