package input

import (
	"bufio"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A job's report is a CSV file whose header ends with OutcomeColumns. A name
// that an earlier column has is put after RenamePrefix, as often as it takes.
// Each cell has passed Escape, which is undone when the report is read as input.
var OutcomeColumns = []string{"outcome", "status", "message"}

// RenamePrefix sets a report's own column apart from an earlier one of that name.
const RenamePrefix = "evenpace_"

func isReportHeader(names []string) bool {
	isOwn := func(name, own string) bool { return strings.ReplaceAll(name, RenamePrefix, "") == own }
	// The user may have added columns of their own since.
	for end := len(OutcomeColumns); end <= len(names); end++ {
		if slices.EqualFunc(names[end-len(OutcomeColumns):end], OutcomeColumns, isOwn) {
			return true
		}
	}
	return false
}

// IsReport says whether a file begins as a report does, however it was saved since.
func IsReport(file io.Reader) bool {
	text, err := Leniently(file)
	if err != nil {
		return false
	}
	line, _ := bufio.NewReader(io.LimitReader(text, MaxRow)).ReadString('\n')
	return isReportHeader(strings.FieldsFunc(line, func(char rune) bool { return strings.ContainsRune(",;\t\"\n", char) }))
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
