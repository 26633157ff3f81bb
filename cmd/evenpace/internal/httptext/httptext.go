// Package httptext reads the URLs and headers that a user types. Its errors
// quote nothing, since either may hold a credential.
package httptext

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// IsHeaderName says whether HTTP allows name for a header.
func IsHeaderName(name string) bool { return headerName.MatchString(name) }

// IsHarmless says whether a canonical name is one of the few that never hold a credential.
func IsHarmless(name string) bool {
	return name == "Accept" || name == "Accept-Language" || name == "Content-Type" || name == "User-Agent"
}

// SplitHeader reads "Name: value", and returns the name in its canonical form.
func SplitHeader(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, ":")
	if name = strings.TrimSpace(name); !found || !IsHeaderName(name) {
		return "", "", errors.New("write it as 'Name: value'")
	}
	return http.CanonicalHeaderKey(name), strings.TrimSpace(value), nil
}

// ParseURL accepts an absolute http or https URL.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("not a valid URL that begins with http:// or https:// and a host")
	}
	return parsed, nil
}

// JoinQueries joins two encoded queries, either of which may be empty.
func JoinQueries(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "&" + b
}

// ExpandHeaders reads headers written as "Name: value", and passes each value through expand.
func ExpandHeaders(texts []string, expand func(string) (string, error)) (http.Header, error) {
	header := http.Header{}
	for i, text := range texts {
		name, value, err := SplitHeader(text)
		if err == nil {
			value, err = expand(value)
		}
		if err == nil && strings.ContainsFunc(value, IsControl) {
			err = ErrControl
		}
		if err != nil {
			return nil, fmt.Errorf("number %d: %w", i+1, err)
		}
		header.Add(name, value)
	}
	return header, nil
}

// ErrControl is the fault of a header's value that holds a character for which IsControl is true.
var ErrControl = errors.New("the value holds a line break or another control character")

// IsControl says whether a character cannot stand in a header's value.
func IsControl(char rune) bool { return char < ' ' && char != '\t' || char == 0x7f }
