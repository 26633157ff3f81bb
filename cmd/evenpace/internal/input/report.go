package input

import (
	"bufio"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
)

// A job's report is a CSV file whose header ends with OutcomeColumns. A name
// that an earlier column has is put after RenamePrefix, as often as it takes.
// Each cell has passed Escape, which is undone when the report is read as input.
var OutcomeColumns = []string{"outcome", "status", "message"}

// RenamePrefix sets a report's own column apart from an earlier one of that name.
const RenamePrefix = "evenpace_"

// ownColumn finds one of OutcomeColumns, or returns -1. The user may have added, moved or respelt columns since.
func ownColumn(names []string, own string) int {
	for at, name := range slices.Backward(names) {
		if strings.ReplaceAll(fold(name), RenamePrefix, "") == own {
			return at
		}
	}
	return -1
}

// outcomeColumn returns its place if the header is a report's, and otherwise -1.
func outcomeColumn(header []string) int {
	if ownColumn(header, "status") < 0 && ownColumn(header, "message") < 0 {
		return -1
	}
	return ownColumn(header, "outcome")
}

func isOutcome(cell string) bool {
	return slices.Contains([]batch.Outcome{batch.Done, batch.Rejected, batch.NotSent, batch.Unknown}, batch.Outcome(cell))
}

// IsReport says whether a file has the header of a report, with no column that the user has added at its end.
func IsReport(file io.Reader) bool {
	text, err := Leniently(file)
	if err != nil {
		return false
	}
	line, _ := bufio.NewReader(io.LimitReader(text, MaxRow)).ReadString('\n')
	names := strings.FieldsFunc(line, func(char rune) bool { return strings.ContainsRune(",;\t\"\n", char) })
	// This lets a file be overwritten, so it asks for more than reading does.
	return len(names) >= len(OutcomeColumns) && slices.EqualFunc(names[len(names)-len(OutcomeColumns):], OutcomeColumns,
		func(name, own string) bool { return strings.ReplaceAll(name, RenamePrefix, "") == own })
}

// A spreadsheet that splits on semicolons or tabs sees no quotes around a cell
// in the middle of a line, so for it a cell also begins after each of these.
const (
	cellStart = `(^|[;\t\r\n])`
	formula   = `(['"\pZ\v\f]*[=+\-@＝＋－＠])`
)

var (
	bareFormula    = regexp.MustCompile(cellStart + formula)
	escapedFormula = regexp.MustCompile(cellStart + `'` + formula)
	negativeNumber = regexp.MustCompile(`^-[0-9]+([.,][0-9]+)*$`)
)

// beginsWithControl looks past the apostrophes, so that text that had one keeps it.
func beginsWithControl(cell string) bool {
	cell = strings.TrimLeft(cell, "'")
	return strings.HasPrefix(cell, "\t") || strings.HasPrefix(cell, "\r")
}

// Escape puts an apostrophe wherever a spreadsheet could begin a formula.
func Escape(cell string) string {
	// Most cells cannot hold one, and are spared the slower search.
	mayBegin := strings.ContainsAny(cell, ";\t\r\n") || cell != "" && (cell[0] < '0' || cell[0] == '=' || cell[0] == '@' || cell[0] > '~')
	if !mayBegin || negativeNumber.MatchString(cell) {
		return cell
	}
	if cell = bareFormula.ReplaceAllString(cell, "$1'$2"); beginsWithControl(cell) {
		return "'" + cell
	}
	return cell
}

// Unescape undoes Escape.
func Unescape(cell string) string {
	if !strings.Contains(cell, "'") {
		return cell
	}
	if beginsWithControl(cell) {
		cell = strings.TrimPrefix(cell, "'")
	}
	return escapedFormula.ReplaceAllString(cell, "$1$2")
}
