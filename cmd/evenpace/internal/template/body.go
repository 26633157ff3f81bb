package template

import (
	"bytes"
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
// number, true, false or null. The filters |json and |null allow other cells.
func Body(text string) (*Template, error) {
	parts, err := split(text)
	if err != nil {
		return nil, err
	}
	var probe []byte
	inString := false
	var wholeStrings []int
	for i, p := range parts {
		before, quoted := strings.CutSuffix(p.literal, `"`)
		opens := quoted && !endsInString(before, inString)
		inString = endsInString(p.literal, inString)
		switch probe = append(probe, p.literal...); {
		case p.field == "":
		case inString:
			parts[i].escape, probe = appendInString, append(probe, probeMark...)
			if opens && strings.HasPrefix(parts[i+1].literal, `"`) {
				wholeStrings = append(wholeStrings, i)
			}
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
	// A placeholder that is a whole string writes its own quotes, so that it can write null instead.
	for _, i := range wholeStrings {
		parts[i].literal, parts[i+1].literal = strings.TrimSuffix(parts[i].literal, `"`), parts[i+1].literal[1:]
		parts[i].escape = appendString
	}
	return &Template{parts, bodyLimit}, nil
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

func appendString(to []byte, value input.Value, asked filters) ([]byte, error) {
	switch {
	case asked.json:
		return nil, errors.New("would be text inside quotes; remove the quotes around the placeholder")
	case asked.null && isEmpty(value):
		return append(to, "null"...), nil
	case !value.Scalar():
		return nil, errNotText
	}
	return input.AppendString(to, value.Text), nil
}

func appendInString(to []byte, value input.Value, asked filters) ([]byte, error) {
	if asked != (filters{}) {
		return nil, errors.New("takes no filter in the middle of a string")
	}
	quoted, err := appendString(nil, value, asked)
	if err != nil {
		return nil, err
	}
	return append(to, quoted[1:len(quoted)-1]...), nil
}

func appendValue(to []byte, value input.Value, asked filters) ([]byte, error) {
	if asked.null && isEmpty(value) {
		return append(to, "null"...), nil
	}
	if value.JSON != nil {
		return append(to, value.JSON...), nil
	}
	cell := strings.TrimSpace(value.Text)
	switch word := strings.ToLower(cell); {
	case word == "true", word == "false", word == "null":
		return append(to, word...), nil
	case cell == "":
		return nil, errors.New("is empty; add |null to the placeholder to send null, or quote it to send text")
	case strings.ContainsAny(cell[:1], `[{"`):
		return appendJSON(to, cell, asked)
	case value.Rounded():
		return nil, errors.New("a spreadsheet may have rounded; format the column to show every digit")
	case value.DecimalComma && maybeThousands.MatchString(cell):
		return nil, fmt.Errorf("could mean %s or %s0 in a file with semicolons or decimal commas; write one of those", strings.Replace(cell, ".", "", 1), cell)
	case jsonNumber.MatchString(cell):
		return append(to, cell...), nil
	case asked.json:
		return nil, errors.New("is not one JSON value; text needs double quotes around it")
	}
	return nil, errors.New("is not a plain number such as 1234.50; mend the cell, or quote the placeholder to send text")
}

func appendJSON(to []byte, cell string, asked filters) ([]byte, error) {
	if !asked.json {
		return nil, errors.New("is not a plain number; add |json to the placeholder to send it as JSON, or quote it to send text")
	}
	compact := bytes.NewBuffer(to)
	if err := json.Compact(compact, []byte(cell)); err != nil {
		return nil, fmt.Errorf("is not one JSON value: %w", err)
	}
	return compact.Bytes(), nil
}
