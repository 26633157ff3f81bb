package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

var (
	jsonNumber     = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)
	maybeThousands = regexp.MustCompile(`^-?[1-9][0-9]{0,2}\.[0-9]{3}$`)
	// probeAsName finds the probe's mark in a string that a colon follows.
	probeAsName = regexp.MustCompile(probeMark + `([^"\\]|\\.)*"\s*:`)
)

// probeMark is a private-use character, valid in a JSON string but in no escape.
const probeMark = "\ue000"

// Body parses a JSON template. Inside a string a placeholder adds text to it.
// Outside one it is a whole value: a JSON field as it is, or a cell that holds a
// number, true, false or null.
func Body(text string) (*Template, error) {
	parts, err := split(text)
	if err != nil {
		return nil, err
	}
	var probe []byte
	inString := false
	for i, p := range parts {
		inString = endsInString(p.literal, inString)
		switch probe = append(probe, p.literal...); {
		case p.field == "":
		case inString:
			parts[i].escape, probe = appendInString, append(probe, probeMark...)
		default:
			parts[i].escape, probe = appendValue, append(probe, "null"...)
		}
	}
	if err := json.Unmarshal(probe, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf(`not valid JSON (%w); write "{{name}}" for text and {{name}} for a number`, err)
	}
	if probeAsName.Match(probe) {
		return nil, errors.New("a field can be a value, but not a member's name")
	}
	return &Template{parts: parts}, nil
}

func endsInString(literal string, inString bool) bool {
	for i := 0; i < len(literal); i++ {
		switch literal[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		}
	}
	return inString
}

func appendInString(to []byte, value input.Value) ([]byte, error) {
	if !value.Scalar() {
		return nil, errNotText
	}
	quoted := input.AppendString(nil, value.Text)
	return append(to, quoted[1:len(quoted)-1]...), nil
}

func appendValue(to []byte, value input.Value) ([]byte, error) {
	if value.JSON != nil {
		return append(to, value.JSON...), nil
	}
	cell := strings.TrimSpace(value.Text)
	switch word := strings.ToLower(cell); {
	case word == "true", word == "false", word == "null":
		return append(to, word...), nil
	case cell == "":
		return nil, errors.New("is empty; write a number or null in the cell, or quote the placeholder to send text")
	case value.Rounded():
		return nil, errors.New("a spreadsheet may have rounded; format the column to show every digit")
	case value.DecimalComma && maybeThousands.MatchString(cell):
		return nil, fmt.Errorf("could mean %s or %s0 in a file with semicolons; write one of those", strings.Replace(cell, ".", "", 1), cell)
	case !jsonNumber.MatchString(cell):
		return nil, errors.New("is not a plain number such as 1234.50; mend the cell, or quote the placeholder to send text")
	}
	return append(to, cell...), nil
}
