// Package httptext reads the URLs and headers that a user types. Its errors
// quote nothing, since either may hold a credential.
package httptext

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// IsHarmless says whether a canonical name is one of the few that never hold a credential.
func IsHarmless(name string) bool {
	return name == "Accept" || name == "Accept-Language" || name == "Content-Type" || name == "User-Agent"
}

// SplitHeader reads "Name: value", and returns the name in its canonical form.
func SplitHeader(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, ":")
	if name = strings.TrimSpace(name); !found || !httpguts.ValidHeaderFieldName(name) {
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
	KeepEscapes(parsed)
	return parsed, nil
}

// KeepEscapes escapes the characters that a parsed path should not have held,
// such as { and |. Given one, net/url would encode the whole path afresh, and
// turn %2F into a slash.
func KeepEscapes(u *url.URL) {
	if strings.Contains(u.RawPath, "%") {
		u.RawPath = Escape(u.RawPath, "[]")
	}
}

// Escape percent-encodes what a path cannot hold, but for alsoAllowed. It leaves escapes as they are.
func Escape(text, alsoAllowed string) string {
	var escaped strings.Builder
	for i := range len(text) {
		if char := text[i : i+1]; strings.Contains("/%!$&'()*+,;=:@"+alsoAllowed, char) {
			escaped.WriteString(char)
		} else {
			escaped.WriteString(url.PathEscape(char))
		}
	}
	return escaped.String()
}

// Origin returns a URL's scheme, host and port, in one spelling.
func Origin(u *url.URL) string {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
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
		if err == nil && !httpguts.ValidHeaderFieldValue(value) {
			err = ErrControl
		}
		if err != nil {
			return nil, fmt.Errorf("number %d: %w", i+1, err)
		}
		header.Add(name, value)
	}
	return header, nil
}

// ErrControl is the fault of a value that cannot stand in a header.
var ErrControl = errors.New("the value holds a line break or another control character")

// WithoutParameters drops from an encoded query each parameter that another one names.
func WithoutParameters(query, other string) string {
	if other == "" {
		return query
	}
	named, _ := url.ParseQuery(other)
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		name, _ = url.QueryUnescape(name)
		return named.Has(name)
	}), "&")
}
