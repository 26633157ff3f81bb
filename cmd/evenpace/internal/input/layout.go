package input

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// sampleRows is how many rows are looked at to find the header and the delimiter.
const sampleRows = 60

var (
	// Excel names the delimiter on a first line of its own.
	separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^"\n])"?[,;\t]*\n`)
	numeric       = regexp.MustCompile(`^[-+]?[0-9]+([.,][0-9]+)*$`)
	// Three digits after a comma may be thousands.
	commaFraction = regexp.MustCompile(`^[-+]?[0-9][0-9.]*,([0-9]{1,2}|[0-9]{4,})$`)
)

// layout is where a CSV file's table begins and how its cells are parted.
type layout struct {
	delimiter  rune
	headerLine int  // zero if the file has no rows
	spaced     bool // a space follows each delimiter

	hashed       bool // every row begins with #
	decimalComma bool // numbers may be written as 1.234,50
}

// reading is the sample as one delimiter would have it.
type reading struct {
	layout
	header []string
	below  []Record
	pinned bool // the header holds every wanted column
	fits   bool // most rows below the header are as wide as it is
	alone  bool // a blank line follows the header
}

// findLayout passes over a line only if it cannot be a row of the table. In
// doubt it takes the line for the header, so that the rows below fail to match
// and the user is asked.
func findLayout(sample []byte, options *Options) (layout, error) {
	delimiters, firstLine := []rune{',', ';', '\t', '|'}, 1
	if named := separatorLine.FindSubmatch(sample); named != nil {
		delimiters, firstLine = bytes.Runes(named[1]), 2
	}
	if options.Delimiter != 0 {
		delimiters = []rune{options.Delimiter}
	}
	var readings []reading
	for _, delimiter := range delimiters {
		if rows := sampleOf(sample, delimiter, max(firstLine, options.HeaderLine)); len(rows) > 0 {
			readings = append(readings, readAs(rows, delimiter, options))
		}
	}
	// Rows of nothing but delimiters are empty, not one column of commas.
	if len(readings) < len(delimiters) {
		if options.HeaderLine != 0 || len(sample) == sampleSize {
			return layout{}, faultAt(max(1, options.HeaderLine), "there are no column names here; check --header-line")
		}
		return layout{}, nil
	}
	slices.SortStableFunc(readings, compareReadings)
	best := readings[0]
	if len(readings) > 1 && compareReadings(best, readings[1]) == 0 && !slices.Equal(best.header, readings[1].header) {
		return layout{}, faultAt(best.headerLine, "both %q and %q could part the cells; pass --delimiter", best.delimiter, readings[1].delimiter)
	}
	if options.HeaderLine != 0 || options.Header != nil || best.pinned || outcomeColumn(best.header) >= 0 {
		return best.layout, nil
	}
	return best.layout, best.doubt()
}

func sampleOf(sample []byte, delimiter rune, firstLine int) (rows []Record) {
	for range firstLine - 1 {
		var found bool
		if _, sample, found = bytes.Cut(sample, []byte("\n")); !found {
			return nil
		}
	}
	reader := newCSVReader(bytes.NewReader(sample), delimiter)
	for len(rows) < sampleRows {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) || len(cells) == 0 {
			break
		}
		if line, _ := reader.FieldPos(0); filled(cells) > 0 {
			rows = append(rows, Record{Line: firstLine - 1 + line, Cells: cells})
		}
	}
	return rows
}

func readAs(rows []Record, delimiter rune, options *Options) reading {
	at, pinned := 0, false
	if options.Header != nil {
		pinned = len(rows[0].Cells) == len(options.Header)
	} else if options.HeaderLine == 0 {
		at, pinned = headerOf(rows, options.Columns)
	}
	header, below := rows[at].Cells, rows[at+1:]
	r := reading{layout: layout{delimiter: delimiter, headerLine: rows[at].Line}, header: header, below: below, pinned: pinned}
	r.spaced = delimiter != '\t' && len(header) > 1 && !strings.HasPrefix(header[0], " ") &&
		!slices.ContainsFunc(header[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	r.hashed = !slices.ContainsFunc(below, func(row Record) bool { return !strings.HasPrefix(row.Cells[0], "#") })
	r.decimalComma = delimiter == ';' || slices.ContainsFunc(below, func(row Record) bool { return slices.ContainsFunc(row.Cells, hasDecimalComma) })
	r.alone = len(below) > 0 && below[0].Line > r.headerLine+1
	matching := 0
	for _, row := range below {
		if len(row.Cells) >= width(header) && width(row.Cells) <= width(header) {
			matching++
		}
	}
	r.fits = 2*matching >= len(below)
	return r
}

// width ignores the empty cells with which spreadsheets pad a row.
func width(cells []string) int {
	for len(cells) > 0 && isBlank(cells[len(cells)-1]) {
		cells = cells[:len(cells)-1]
	}
	return len(cells)
}

func headerOf(rows []Record, wanted []Names) (at int, pinned bool) {
	holdsWanted := func(row Record) bool {
		held := map[string]bool{}
		for _, cell := range row.Cells {
			held[fold(strings.Trim(cell, ` "`))] = true
		}
		return !slices.ContainsFunc(wanted, func(names Names) bool {
			return !slices.ContainsFunc(names, func(name string) bool { return held[fold(name)] })
		})
	}
	if at := slices.IndexFunc(rows, holdsWanted); at >= 0 && len(wanted) > 0 {
		return at, true
	}
	// A title is a lone cell, or a narrower block that a blank line parts from the table.
	at = max(0, slices.IndexFunc(rows, func(row Record) bool { return filled(row.Cells) > 1 }))
	widest := width(rows[at].Cells)
	for i := at + 1; i < len(rows)-1; i++ {
		cells := rows[i].Cells
		if width(cells) > widest {
			if rows[i].Line > rows[i-1].Line+1 && !slices.ContainsFunc(cells, isNumber) && len(rows[i+1].Cells) >= width(cells) {
				return i, false
			}
			break
		}
	}
	return at, false
}

func isNumber(cell string) bool { return numeric.MatchString(strings.TrimSpace(cell)) }

func hasDecimalComma(cell string) bool {
	return strings.Contains(cell, ",") && commaFraction.MatchString(strings.TrimSpace(cell))
}

// compareReadings sorts the likelier reading first. The earlier header wins
// before the wider one, or decimal commas would make a title of a true header.
func compareReadings(a, b reading) int {
	rank := func(r reading) []int {
		unless := func(good bool) int {
			if good {
				return 0
			}
			return 1
		}
		return []int{unless(r.pinned), unless(filled(r.header) > 1), unless(r.fits), r.headerLine, -filled(r.header)}
	}
	return slices.Compare(rank(a), rank(b))
}
