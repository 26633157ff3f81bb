package template

import (
	"errors"
	"net/url"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// Form parses a template such as to={{to}}&text={{text}}. The text around the
// placeholders is taken to be encoded already, as curl's --data takes it.
func Form(text string) (*Template, error) {
	parts, err := split(text)
	if err != nil {
		return nil, err
	}
	for i, p := range parts {
		if _, err := url.QueryUnescape(p.literal); err != nil {
			return nil, errors.New("a % must be followed by two hexadecimal digits; write %25 for the character")
		}
		if strings.Contains(p.literal, "=+") {
			return nil, errors.New("in a form + means a space; write %2B for a plus sign, or %20 for a space")
		}
		if strings.Contains(p.literal, "\n") {
			return nil, errors.New("a form takes one line, with & between its fields; write %0A for a line break")
		}
		// Some servers take a semicolon for an ampersand, and others refuse it.
		parts[i].literal, parts[i].escape = strings.ReplaceAll(httptext.Escape(p.literal, "[]"), ";", "%3B"), appendInForm
	}
	return &Template{parts, bodyLimit}, nil
}

func appendInForm(to []byte, value input.Value, asked filters) ([]byte, error) {
	text := value.Text
	switch {
	case asked.json:
		encoded, err := appendValue(nil, value, asked)
		if err != nil {
			return nil, err
		}
		text = string(encoded)
	case asked.null:
		return nil, errors.New("cannot be null in a form; to leave out an empty field, write the template as JSON")
	case !value.Scalar():
		return nil, errors.New("is not text; add |json to the placeholder to send its JSON as the value")
	}
	return append(to, url.QueryEscape(text)...), nil
}
