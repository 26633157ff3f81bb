package input

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const strayHint = "remove it, or pass --all-rows to send it"

var totalLabel = regexp.MustCompile(`^(?i)(grand |sub[- ]?)?(totals?|sum|summe|gesamt|totaal|totale)\s*:?$`)

// footer matches the count of rows that a database's shell prints, and a rule of dashes.
var footer = regexp.MustCompile(`^(?i)(\([0-9]+ rows?( affected)?\)|[0-9]+ rows? (selected|in set).*|-{3}[-+ ]*)$`)

func isFooter(cells []string) bool {
	first := strings.TrimSpace(cells[0])
	return (strings.Contains(first, " row") || strings.HasPrefix(first, "---")) && footer.MatchString(first)
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// isTotal recognises a label such as "Total" with nothing but figures beside it.
func isTotal(cells []string) bool {
	at := slices.IndexFunc(cells, func(cell string) bool { return !isBlank(cell) })
	isWords := func(cell string) bool { return !isBlank(cell) && !strings.ContainsFunc(cell, unicode.IsDigit) }
	return isWords(cells[at]) && totalLabel.MatchString(strings.TrimSpace(cells[at])) && !slices.ContainsFunc(cells[at+1:], isWords)
}

// edges finds the units, sums and notes that spreadsheets put above and below
// the data, which would otherwise be sent as requests.
type edges struct {
	first, last *Row
	inner       int
	// gappy marks the columns that some inner row leaves blank.
	gappy []bool
}

func (e *edges) add(row *Row) {
	switch {
	case e.first == nil:
		e.first, e.gappy = row, make([]bool, len(row.table.names))
		return
	case e.last != nil:
		e.inner++
		for i := range e.gappy {
			e.gappy[i] = e.gappy[i] || isBlank(e.last.cells[i])
		}
	}
	e.last = row
}

// stray reports an outer row that lacks its first cell, or most cells, where
// every inner row has them.
func (e *edges) stray() error {
	if e.inner < 2 {
		return nil
	}
	for _, row := range []*Row{e.first, e.last} {
		usual, missing := 0, 0
		for i, gappy := range e.gappy {
			if !gappy {
				if usual++; isBlank(row.cells[i]) {
					missing++
				}
			}
		}
		if !row.dismissed && (2*missing > usual || !e.gappy[0] && isBlank(row.cells[0])) {
			return faultAt(row.Line, "this row lacks cells that the others have, so it may be a sum, units or a note; %s", strayHint)
		}
	}
	return nil
}
