package template

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
)

var (
	beforePath   = regexp.MustCompile(`^[^/?#]*//[^/?#]+`)
	brokenEscape = regexp.MustCompile(`%[0-9A-Fa-f]?$`)
	singleBraces = regexp.MustCompile(`\{[\pL\pN_ .-]+\}`)
)

// URL parses an absolute URL whose path and query may name fields.
func URL(text string) (*Template, error) {
	parts, err := split(text)
	if err != nil {
		return nil, err
	}
	// The scheme and the host are left for net/url to judge.
	site := beforePath.FindString(parts[0].literal)
	parts[0].literal = parts[0].literal[len(site):]
	if len(parts) > 1 && (site == "" || parts[0].literal == "") {
		return nil, errors.New("a field can go in the path or the query, after http:// or https:// and the host")
	}
	inQuery := false
	for i, p := range parts {
		switch {
		case strings.Contains(p.literal, "#"):
			return nil, errors.New("nothing after # would be sent; write %23 for the character")
		case singleBraces.MatchString(p.literal):
			return nil, errors.New("a field needs double braces, as in {{id}}")
		case p.field != "" && brokenEscape.MatchString(p.literal):
			return nil, errors.New("a field cannot follow %; write %25 for the character")
		}
		path, query, queried := strings.Cut(p.literal, "?")
		if inQuery {
			path, query = "", p.literal
		} else if queried {
			query = "?" + query
		}
		parts[i].literal = httptext.Escape(path, "") + httptext.Escape(query, "?[]")
		if inQuery = inQuery || queried; inQuery {
			parts[i].escape = asText(func(value string) (string, error) { return url.QueryEscape(value), nil })
		} else {
			parts[i].escape = asText(escapeSegment)
		}
	}
	parts[0].literal = site + parts[0].literal
	return &Template{parts, urlLimit}, nil
}

func isDots(segment string) bool { return segment == "." || segment == ".." }

func escapeSegment(value string) (string, error) {
	// Some proxies decode %2F before they resolve dots.
	segments := strings.FieldsFunc(value, func(char rune) bool { return char == '/' || char == '\\' })
	if len(segments) == 0 || slices.ContainsFunc(segments, isDots) {
		return "", errors.New("would lead to another path")
	}
	return url.PathEscape(value), nil
}
