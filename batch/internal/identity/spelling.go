package identity

import (
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// spreadsheetDigits is how many digits of a number a spreadsheet keeps.
const spreadsheetDigits = 15

// Spelling is the same for ids that differ only in letter case, in leading
// zeros, by zeros after a point, in how an accent is encoded, or by quotes and
// invisible characters around them.
func Spelling(id string) string {
	id = strings.TrimFunc(id, func(char rune) bool { return char == '\'' || char == '"' || unicode.Is(unicode.Cf, char) })
	if whole, fraction, _ := strings.Cut(id, "."); strings.Trim(fraction, "0") == "" {
		id = whole
	}
	return strings.ToLower(norm.NFC.String(strings.TrimLeft(id, "+0")))
}

// Respellings returns the Spelling of each id that a spreadsheet, or a program
// that reads numbers as floats, may turn this one into.
func Respellings(id string) []string {
	plain := Spelling(id)
	if len(plain) <= spreadsheetDigits || strings.Trim(plain, "0123456789") != "" {
		return []string{plain}
	}
	number, _ := strconv.ParseFloat(plain, 64) // one too large is infinite, and matches nothing
	zeros := strings.Repeat("0", len(plain)-spreadsheetDigits)
	rounded, _, _ := strings.Cut(strconv.FormatFloat(number, 'e', spreadsheetDigits-1, 64), "e")
	return []string{
		plain, plain[:spreadsheetDigits] + zeros, strings.Replace(rounded, ".", "", 1) + zeros,
		strconv.FormatFloat(number, 'f', -1, 64), strconv.FormatFloat(number, 'f', 0, 64),
	}
}
