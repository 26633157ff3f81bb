package input

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// neverAName matches an email address, a URL, a date, a phone number or a sum of money.
	neverAName = regexp.MustCompile(`^(\S+@\S+\.\S+|https?://\S+|[-+(\p{Sc}]?[0-9][-0-9/.,:() TZ+]*\p{Sc}?)$`)
	digits     = regexp.MustCompile(`[0-9]+`)
)

// shortestCode is the least length at which an equal length suggests a code, such as a UUID, and not chance.
const shortestCode = 10

// doubt refuses a header that nothing confirms and that may be something else.
func (r reading) doubt() error {
	for at, name := range r.header {
		name = strings.TrimSpace(name)
		unlike := func(row Record) bool {
			return at >= len(row.Cells) || !areAlike(name, strings.TrimSpace(row.Cells[at]))
		}
		if neverAName.MatchString(name) || name != "" && len(r.below) > 0 && !slices.ContainsFunc(r.below, unlike) {
			return faultAt(r.headerLine, "%.40q does not look like a column name; if the file has no header, name its columns "+
				"with --columns, as in --columns id,email; if this is the header, confirm it with --header-line %d", name, r.headerLine)
		}
	}
	if filled(r.header) == 1 && r.alone {
		return faultAt(r.headerLine, "this may be a title or the name of the only column; say where the header is with --header-line")
	}
	return nil
}

// areAlike recognises two values of one column, such as pay-1 and pay-2.
func areAlike(a, b string) bool {
	if len(a) >= shortestCode && len(a) == len(b) && digits.MatchString(a) && digits.MatchString(b) {
		return true
	}
	return digits.ReplaceAllString(a, "0") == digits.ReplaceAllString(b, "0")
}
