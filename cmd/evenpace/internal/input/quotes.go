package input

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	errOpenQuote = errors.New(`a cell begins with a quote but does not end with one; close it, and write a quote inside it as ""`)
	errLateQuote = errors.New("a space stands before a quoted cell; remove it, or put the whole cell in quotes")
)

// checkQuotes compares a record with the text that it was read from. The reader
// is lenient, so that the quote in `Monitor 27" black` is text. It would be as
// lenient with a quoted cell that is never closed, and swallow the rows below.
func (l layout) checkQuotes(text []byte, cells []string) error {
	if bytes.IndexByte(text, '"') < 0 {
		return nil
	}
	for _, cell := range cells {
		if l.spaced {
			text = bytes.TrimLeftFunc(text, unicode.IsSpace)
		}
		written := cell
		if bytes.HasPrefix(text, []byte(`"`)) {
			written = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		} else if strings.HasPrefix(strings.TrimSpace(cell), `"`) {
			return errLateQuote
		}
		if len(text) < len(written) || string(text[:len(written)]) != written {
			return errOpenQuote
		}
		text = text[min(len(text), len(written)+utf8.RuneLen(l.delimiter)):]
	}
	return nil
}
