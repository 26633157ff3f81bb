// Package input reads the rows of a batch job from JSON Lines, a JSON array or
// CSV, as people and spreadsheets save them.
package input

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strings"
)

// MaxRow is the most bytes that one row may take.
const MaxRow = 4 << 20

// sampleSize is how much of a file is looked at to learn its layout.
const sampleSize = 256 << 10

// Format is a kind of file.
type Format string

// The formats, spelt as the --format flag takes them.
const (
	CSV       Format = "csv"
	JSONArray Format = "json"
	JSONLines Format = "jsonl"
)

// Options say how to read a file. What is left zero is worked out from the file.
type Options struct {
	// FileName is used for its extension.
	FileName string
	Format   Format
	// Encoding is a WHATWG label. A byte-order mark wins over it.
	Encoding string

	Delimiter  rune
	HeaderLine int
	// Header names the columns of a CSV file that has no header of its own.
	Header []string
	// ShortRows takes the cells that a CSV row lacks at its end as empty.
	ShortRows bool
	// AllRows accepts CSV rows that look like totals, comments or rounded numbers.
	AllRows bool

	// Columns are those that the CSV header is expected to hold. With
	// OnlyColumns no other is sent, so the others need no name of their own.
	Columns     []Names
	OnlyColumns bool
	// Credentials are the fields that Row.Columns masks.
	Credentials []Names
	// OnLayout, if set, is told in words how the file was understood.
	OnLayout func(string)
}

// Names are the names that one field may go by. The first that exists wins.
type Names []string

// LineError is a fault at a known place in the file.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

func faultAt(line int, format string, args ...any) error {
	return &LineError{line, fmt.Errorf(format, args...)}
}

var errTooLong = fmt.Errorf("the row is larger than the limit of %d MiB", MaxRow>>20)

// Rows yields the rows of a file. An error that spoils one row only comes with
// that Row, and reading goes on. A Row is valid until the next is yielded.
func Rows(file io.Reader, options Options) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		if err := read(file, &options, yield); err != nil {
			yield(nil, err)
		}
	}
}

func read(file io.Reader, options *Options, yield func(*Row, error) bool) error {
	decoded, err := decode(file, options.Encoding)
	if err != nil {
		return err
	}
	text, sample, err := Sample(decoded)
	if err != nil {
		return err
	}
	if options.OnLayout == nil {
		options.OnLayout = func(string) {}
	}
	if start := bytes.TrimLeft(sample, lineSpace); isFence(start) && options.HeaderLine == 0 {
		return &LineError{1 + bytes.Count(sample[:len(sample)-len(start)], []byte("\n")), errFence}
	}
	format := formatOf(options, sample)
	if options.Header != nil && (format != CSV || options.HeaderLine != 0) {
		return errors.New("--columns is for a CSV file with no header, so it cannot go with JSON or with --header-line")
	}
	switch format {
	case JSONLines:
		options.OnLayout("JSON Lines")
		return readLines(text, options, yield)
	case JSONArray:
		options.OnLayout("a JSON array")
		return readArray(text, options, yield)
	case CSV:
		return readTable(text, sample, options, yield)
	}
	return fmt.Errorf("--format %q is not csv, json or jsonl", options.Format)
}

// Sample looks at the start of a text, which is still there to be read.
func Sample(decoded io.Reader) (text *bufio.Reader, sample []byte, err error) {
	text = bufio.NewReaderSize(decoded, sampleSize)
	if sample, err = text.Peek(sampleSize); errors.Is(err, io.EOF) {
		err = nil
	}
	return text, sample, err
}

func formatOf(options *Options, sample []byte) Format {
	if options.Format != "" {
		return options.Format
	}
	switch strings.ToLower(filepath.Ext(options.FileName)) {
	case ".csv", ".tsv":
		return CSV
	case ".jsonl", ".ndjson":
		// A line may be an array to send, but only if the array ends on that line.
		if line, _, _ := bytes.Cut(bytes.TrimSpace(sample), []byte("\n")); !bytes.HasSuffix(bytes.TrimSpace(line), []byte("[")) {
			return JSONLines
		}
	}
	switch start := bytes.TrimSpace(sample); {
	case bytes.HasPrefix(start, []byte("[")):
		return JSONArray
	case bytes.HasPrefix(start, []byte("{")), strings.EqualFold(filepath.Ext(options.FileName), ".json"):
		return JSONLines
	}
	return CSV
}

// leash fails a reader that has gone well past MaxRow since its last row, so
// that a parser cannot buffer a runaway one.
type leash struct {
	io.Reader
	read, rowStart int64
}

func (l *leash) Read(p []byte) (int, error) {
	const readAhead = 64 << 10
	if l.read-l.rowStart > MaxRow+readAhead {
		return 0, errTooLong
	}
	n, err := l.Reader.Read(p[:min(len(p), readAhead)])
	l.read += int64(n)
	return n, err
}
