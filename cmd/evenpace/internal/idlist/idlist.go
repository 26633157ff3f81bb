// Package idlist reads and writes lists of ids, one to a line, and reads providers' exports.
package idlist

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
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
func Read(file io.Reader) (entries []Entry, spoilt error) {
	text, err := input.Leniently(file)
	if err != nil {
		return nil, err
	}
	err = readLines(text, func(entry Entry) bool {
		entries, spoilt = append(entries, entry), Cell{Text: entry.ID, Line: entry.Line}.Spoilt()
		return spoilt == nil
	})
	return entries, cmp.Or(spoilt, err)
}

func readLines(text io.Reader, yield func(Entry) bool) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, longestLine)
	number := 1
	for ; lines.Scan() && lines.Err() == nil; number++ {
		if id := unquote(trim(trimMark(lines.Text()))); id != "" && !yield(Entry{id, number}) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: this is too long for an id; put one id on each line", number)
	}
	return lines.Err()
}

// trimMark drops the byte-order mark that files keep at each seam when they are joined.
func trimMark(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")) }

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
