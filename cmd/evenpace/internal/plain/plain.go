// Package plain shows text that came from a file or a server as text, so that
// an escape code in it cannot drive the terminal.
package plain

import (
	"io"
	"strconv"
	"strings"
	"unicode"
)

func isCode(char rune) bool { return unicode.IsControl(char) || unicode.Is(unicode.Bidi_Control, char) }

func escape(text string, escaped func(rune) bool) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); !strings.ContainsFunc(text, escaped) {
		return text
	}
	var shown strings.Builder
	for _, char := range text {
		if escaped(char) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(char), "'"))
		} else {
			shown.WriteRune(char)
		}
	}
	return shown.String()
}

// Line spells out every control character, as in \x1b and \n.
func Line(text string) string { return escape(text, isCode) }

// Writer spells out every control character but line breaks and tabs. Each
// write must be whole characters.
func Writer(w io.Writer) io.Writer { return writer{w} }

type writer struct{ to io.Writer }

func (w writer) Write(p []byte) (int, error) {
	shown := escape(string(p), func(char rune) bool { return char != '\n' && char != '\t' && isCode(char) })
	if _, err := io.WriteString(w.to, shown); err != nil {
		return 0, err
	}
	return len(p), nil
}
