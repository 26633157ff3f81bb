// Package idlist reads and writes lists of ids, one to a line.
package idlist

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
)

// longestLine is far more than an id can take, however it is quoted.
const longestLine = 64 << 10

// Entry is an id and the line that it is on.
type Entry struct {
	ID   string
	Line int
}

// Format returns the line, less its end, that Read takes for id.
func Format(id string) string {
	if plain.Line(id) == id && id == trim(id) && !strings.HasPrefix(id, `"`) {
		return id
	}
	var quoted strings.Builder
	for _, char := range id {
		if text := string(char); plain.Line(text) != text || char == '"' || char == '\\' {
			fmt.Fprintf(&quoted, `\u%04x`, char)
		} else {
			quoted.WriteString(text)
		}
	}
	return `"` + quoted.String() + `"`
}

// Read skips blank lines and the spaces around an id. An id may be in quotes,
// as JSON or CSV would write it.
func Read(file io.Reader) (entries []Entry, _ error) {
	lines := bufio.NewScanner(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, longestLine)
	lines.Split(anyLineEnd)
	number := 1
	for ; lines.Scan(); number++ {
		// Files that were joined have a mark at the start of each.
		text := trim(strings.TrimPrefix(lines.Text(), "\uFEFF"))
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return nil, fmt.Errorf("line %d: this is not UTF-8 text; save the file as UTF-8, with one id on each line", number)
		}
		if id := unquote(text); id != "" {
			entries = append(entries, Entry{id, number})
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d: this is too long for an id; put one id on each line", number)
	}
	return entries, lines.Err()
}

// trim also drops the empty cells that a spreadsheet saves beside a column.
func trim(line string) string { return strings.TrimSpace(strings.TrimRight(line, ",; \t")) }

func unquote(text string) string {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text
	}
	var id string
	if json.Unmarshal([]byte(text), &id) == nil {
		return id
	}
	inner := text[1 : len(text)-1]
	if strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
		return text // several cells
	}
	return strings.ReplaceAll(inner, `""`, `"`)
}

// anyLineEnd splits at \n, \r\n and \r.
func anyLineEnd(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0 || data[end] == '\n':
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case end == len(data)-1 && !atEOF:
		return 0, nil, nil
	}
	return end + 1, data[:end], nil
}

// Hint guesses why a line is no id of the job. first says that it is the file's first.
func Hint(entry Entry, first bool) string {
	switch id := entry.ID; {
	case strings.HasPrefix(id, "{") || strings.HasPrefix(id, "["):
		return "the file must hold bare ids, not JSON"
	case strings.HasPrefix(id, "#") || strings.HasPrefix(id, "```"):
		return "remove comments and Markdown fences"
	case strings.ContainsAny(id, ",;\t|"):
		return "put one id on each line, with no other columns"
	case first:
		return "if this line is a heading, remove it"
	}
	return "check its spelling, since a spreadsheet drops leading zeros and rounds long numbers"
}
