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
)

// layout is where a CSV file's table begins and how its cells are parted.
type layout struct {
	delimiter  rune
	headerLine int  // zero if the file has no rows
	spaced     bool // a space follows each delimiter
}

// reading is the sample as one delimiter would have it.
type reading struct {
	layout
	header []string
	pinned bool // the header holds every wanted column
	fits   bool // most rows below the header are as wide as it is
	alone  bool // a blank line follows the header
}

type sampleRow struct {
	line  int
	cells []string
}

// findLayout passes over a line only if it cannot be a row of the table. In
// doubt it takes the line for the header, so that the rows below fail to match
// and the user is asked.
func findLayout(sample []byte, options Options) (layout, error) {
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
	if options.HeaderLine != 0 || best.pinned {
		return best.layout, nil
	}
	return best.layout, best.doubt()
}

func sampleOf(sample []byte, delimiter rune, firstLine int) (rows []sampleRow) {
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
			rows = append(rows, sampleRow{firstLine - 1 + line, cells})
		}
	}
	return rows
}

func readAs(rows []sampleRow, delimiter rune, options Options) reading {
	at, pinned := 0, false
	if options.HeaderLine == 0 {
		at, pinned = headerOf(rows, options.Columns)
	}
	header, below := rows[at].cells, rows[at+1:]
	r := reading{layout: layout{delimiter: delimiter, headerLine: rows[at].line}, header: header, pinned: pinned}
	r.spaced = delimiter != '\t' && len(header) > 1 && !strings.HasPrefix(header[0], " ") &&
		!slices.ContainsFunc(header[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	r.alone = len(below) > 0 && below[0].line > r.headerLine+1
	matching := 0
	for _, row := range below {
		if len(row.cells) >= width(header) && width(row.cells) <= width(header) {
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

func headerOf(rows []sampleRow, wanted []Names) (at int, pinned bool) {
	holdsWanted := func(row sampleRow) bool {
		return !slices.ContainsFunc(wanted, func(names Names) bool {
			return !slices.ContainsFunc(row.cells, func(cell string) bool {
				return slices.ContainsFunc(names, func(name string) bool { return sameName(strings.Trim(cell, ` "`), name) })
			})
		})
	}
	if at := slices.IndexFunc(rows, holdsWanted); at >= 0 && len(wanted) > 0 {
		return at, true
	}
	// A title is a lone cell, or a narrower block that a blank line parts from the table.
	at = max(0, slices.IndexFunc(rows, func(row sampleRow) bool { return filled(row.cells) > 1 }))
	widest := width(rows[at].cells)
	for i := at + 1; i < len(rows)-1; i++ {
		cells := rows[i].cells
		if width(cells) > widest {
			if rows[i].line > rows[i-1].line+1 && !slices.ContainsFunc(cells, isNumber) && len(rows[i+1].cells) >= width(cells) {
				return i, false
			}
			break
		}
	}
	return at, false
}

func isNumber(cell string) bool { return numeric.MatchString(strings.TrimSpace(cell)) }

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

// doubt refuses a header that nothing confirms and that may be something else.
func (r reading) doubt() error {
	if at := slices.IndexFunc(r.header, isNumber); at >= 0 {
		return faultAt(r.headerLine, "%q does not look like a column name; add a header, or confirm this one with --header-line %d",
			r.header[at], r.headerLine)
	}
	if filled(r.header) == 1 && r.alone {
		return faultAt(r.headerLine, "this may be a title or the name of the only column; say where the header is with --header-line")
	}
	return nil
}
