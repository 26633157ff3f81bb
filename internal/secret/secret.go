// Package secret keeps credentials out of what a batch job prints and stores.
package secret

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Mask stands where a credential was.
const Mask = "***"

// Shorter values would match ordinary data by chance.
const shortest = 8

var (
	separators = strings.NewReplacer("-", "", "_", "")
	telltales  = []string{"auth", "token", "secret", "password", "cookie", "signature", "apikey", "accesskey", "subscriptionkey"}
)

// NamesCredential says whether a header or a query parameter usually holds one.
func NamesCredential(name string) bool {
	name = separators.Replace(strings.ToLower(name))
	if strings.Contains(name, "idempotency") || strings.HasSuffix(name, "author") {
		return false
	}
	for _, telltale := range telltales {
		if strings.Contains(name, telltale) {
			return true
		}
	}
	return name == "key" || name == "sig"
}

// Scrub masks the request's credentials where a server has echoed them in body.
func Scrub(body []byte, req *http.Request) []byte {
	if req == nil || len(body) < shortest {
		return body
	}
	for _, fields := range []map[string][]string{req.Header, req.URL.Query()} {
		for name, values := range fields {
			if !NamesCredential(name) {
				continue
			}
			for _, value := range values {
				// The last word is the credential without its scheme.
				body = Hide(body, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
	return body
}

// Hide masks credentials in body, as they are and as a URL or JSON would spell them.
func Hide(body []byte, credentials ...string) []byte {
	for _, credential := range credentials {
		for _, spelling := range []string{credential, url.QueryEscape(credential), strings.ReplaceAll(credential, "/", `\/`)} {
			body = mask(body, spelling)
		}
	}
	return body
}

func mask(body []byte, credential string) []byte {
	if len(credential) < shortest || !bytes.Contains(body, []byte(credential)) {
		return body
	}
	return bytes.ReplaceAll(body, []byte(credential), []byte(Mask))
}

// WithoutURL removes the url.Error around err, whose text quotes the whole URL.
func WithoutURL(err error) error {
	var quoting *url.Error
	for errors.As(err, &quoting) && err == error(quoting) { //nolint:errorlint // only the outermost layers go
		err = quoting.Err
	}
	return err
}
