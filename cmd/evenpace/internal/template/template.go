// Package template fills {{field}} placeholders in a URL, a header, a JSON
// body or a form, escaping each value for where it lands.
package template

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// Fields is a row of input.
type Fields interface {
	First(names input.Names) (value input.Value, index int, err error)
}

// escaper appends a value in the form that its place needs.
type escaper func(to []byte, value input.Value, asked filters) ([]byte, error)

// part is literal text, followed by a field unless escape is nil.
type part struct {
	literal, field string
	escape         escaper
	// names[i] is the field's name if it is followed by filters[i].
	names   input.Names
	filters []filters
}

// limit bounds a filled template, which may name a large field many times.
type limit struct {
	bytes   int
	message string
}

// MaxBody is the most bytes that a body built from a row may take.
const MaxBody = 32 << 20

var (
	urlLimit    = limit{64 << 10, "the URL is longer than the limit of 64 KiB"}
	headerLimit = limit{1 << 20, "the header is longer than the limit of 1 MiB"}
	bodyLimit   = limit{MaxBody, "the body is larger than the limit of 32 MiB"}
)

// Template is text with placeholders.
type Template struct {
	parts []part
	limit limit
}

// split parts text at its placeholders, and leaves the choice of escapers to the caller.
func split(text string) ([]part, error) {
	var parts []part
	for {
		literal, rest, found := strings.Cut(text, "{{")
		if !found {
			return append(parts, part{literal: text}), nil
		}
		field, rest, closed := strings.Cut(rest, "}}")
		if field = strings.TrimSpace(field); !closed || field == "" || strings.ContainsAny(field, `{}"`) {
			return nil, errors.New("a {{ is not followed by a field's name and }}")
		}
		p := part{literal: literal, field: field}
		p.names, p.filters = readings(field)
		parts, text = append(parts, p), rest
	}
}

// Fields returns the names that the template uses.
func (t *Template) Fields() (names []input.Names) {
	for _, p := range t.parts {
		if p.field != "" {
			names = append(names, p.names)
		}
	}
	return names
}

// Fill returns the text for one row.
func (t *Template) Fill(row Fields) (filled []byte, err error) {
	for _, p := range t.parts {
		if filled = append(filled, p.literal...); p.field == "" {
			continue
		}
		value, reading, err := row.First(p.names)
		if err != nil {
			return nil, err
		}
		if filled, err = p.escape(filled, value, p.filters[reading]); err != nil && t.limit == headerLimit {
			return nil, fmt.Errorf("{{%s}} %w", p.field, err) // the value may be a credential
		} else if err != nil {
			return nil, fmt.Errorf("{{%s}} is %.60q, which %w", p.field, value.Text, err)
		}
		if len(filled) > t.limit.bytes {
			break
		}
	}
	if len(filled) > t.limit.bytes {
		return nil, errors.New(t.limit.message)
	}
	return filled, nil
}

// Outline returns the text with each placeholder replaced by its name in lower
// case, passed through escape. It is the same however the names were typed.
func (t *Template) Outline(escape func(string) string) string {
	var outline strings.Builder
	for _, p := range t.parts {
		if outline.WriteString(p.literal); p.field != "" {
			outline.WriteString(escape("{" + strings.ToLower(p.field) + "}"))
		}
	}
	return outline.String()
}

var errNotText = errors.New("is not a string, a number or a boolean")

// asText adapts an escaper of text. Spaces around a value mean nothing in a URL or a header.
func asText(escape func(string) (string, error)) escaper {
	return func(to []byte, value input.Value, asked filters) ([]byte, error) {
		if asked != (filters{}) {
			return nil, errors.New("takes no filter here; |json and |null belong in --body")
		}
		if !value.Scalar() {
			return nil, errNotText
		}
		escaped, err := escape(strings.TrimSpace(value.Text))
		return append(to, escaped...), err
	}
}

// Header parses a header's value. expand is applied to the text around the
// placeholders, and its results are never searched for more.
func Header(text string, expand func(string) (string, error)) (*Template, error) {
	parts, err := split(text)
	if err != nil {
		return nil, err
	}
	for i := range parts {
		if parts[i].literal, err = expand(parts[i].literal); err != nil {
			return nil, err
		}
		if !httpguts.ValidHeaderFieldValue(parts[i].literal) {
			return nil, httptext.ErrControl
		}
		parts[i].escape = asText(func(value string) (string, error) {
			if !httpguts.ValidHeaderFieldValue(value) {
				return "", errors.New("holds a control character and cannot go in a header")
			}
			return value, nil
		})
	}
	return &Template{parts, headerLimit}, nil
}
