// Package secret keeps credentials out of what a batch job prints and stores.
package secret

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Mask stands where a credential was.
const Mask = "***"

// Shorter values would match ordinary data by chance.
const shortest = 8

// Credentials returns the credentials in a request's headers and URL.
func Credentials(req *http.Request) (found []string) {
	for _, fields := range []map[string][]string{req.Header, req.URL.Query()} {
		for name, values := range fields {
			if NamesCredential(name) {
				for _, value := range values {
					found = append(found, partsOf(value)...)
				}
			}
		}
	}
	if user, password, basic := req.BasicAuth(); basic {
		// An API key is often the user name, with no password.
		found = append(found, cmp.Or(password, user))
	}
	return found
}

// partsOf returns what a server might echo of one value: its last word, which
// is the credential without its scheme, and the value of each name=value in it,
// as in a cookie.
func partsOf(value string) []string {
	parts := []string{value[strings.LastIndexByte(value, ' ')+1:]}
	for pair := range strings.FieldsFuncSeq(value, func(char rune) bool { return char == ';' || char == ',' }) {
		if _, held, named := strings.Cut(pair, "="); named {
			parts = append(parts, strings.Trim(held, ` "`))
		}
	}
	return parts
}

// Scrub masks the request's credentials where a server has echoed them in body.
func Scrub(body []byte, req *http.Request) []byte {
	if req == nil || len(body) < shortest {
		return body
	}
	return Hide(body, Credentials(req)...)
}

// WithoutURL removes the url.Error around err, whose text quotes the whole URL.
func WithoutURL(err error) error {
	var quoting *url.Error
	for errors.As(err, &quoting) && err == error(quoting) { //nolint:errorlint // only the outermost layers go
		err = quoting.Err
	}
	return err
}
