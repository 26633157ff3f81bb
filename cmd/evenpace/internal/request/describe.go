package request

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/internal/secret"
)

const previewedBody = 2000

// Describe writes out an item's request with its credentials masked. withToken
// says that an OAuth2 token will be added.
func (r *Recipe) Describe(item batch.Item, withToken bool) string {
	item.Body, _ = r.wireBody(item.Body) // Rows has checked it
	var text strings.Builder
	fmt.Fprintln(&text, cmp.Or(item.Method, r.options.Method), r.maskURL(cmp.Or(item.URL, r.target.String())))
	header := http.Header{}
	if len(item.Body) > 0 {
		header.Set("Content-Type", "application/json")
	}
	if withToken {
		header.Set("Authorization", secret.Mask)
	}
	maps.Copy(header, r.shared)
	maps.Copy(header, item.Header)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := secret.Mask
		if httptext.IsHarmless(name) || r.isPlainField(name) {
			value = strings.Join(header[name], ", ")
		}
		fmt.Fprintf(&text, "%s: %s\n", name, value)
	}
	// A row that is its own body takes its credential there too.
	if address, err := url.Parse(item.URL); err == nil {
		item.Body = secret.Scrub(item.Body, &http.Request{URL: address, Header: header})
	}
	if len(item.Body) > previewedBody {
		fmt.Fprintf(&text, "\n%s... (%d bytes)\n", strings.ToValidUTF8(string(item.Body[:previewedBody]), ""), len(item.Body))
	} else if len(item.Body) > 0 {
		fmt.Fprintf(&text, "\n%s\n", item.Body)
	}
	return text.String()
}

// isPlainField says whether a header holds nothing but data from the row.
func (r *Recipe) isPlainField(name string) bool {
	plain := false
	for _, header := range r.rowHeaders {
		if header.name == name {
			if header.value.Outline(func(string) string { return "" }) != "" {
				return false
			}
			plain = true
		}
	}
	return plain && !secret.NamesCredential(name)
}

// maskURL shows only the query values that came from the row.
func (r *Recipe) maskURL(address string) string {
	shown, err := url.Parse(address)
	if err != nil {
		return secret.Mask
	}
	fixed := strings.Split(httptext.JoinQueries(r.target.RawQuery, r.secretQuery), "&")
	parameters := strings.Split(httptext.JoinQueries(shown.RawQuery, r.secretQuery), "&")
	for i, parameter := range parameters {
		name, _, valued := strings.Cut(parameter, "=")
		switch hidden := slices.Contains(fixed, parameter) || secret.NamesCredential(name); {
		case hidden && valued:
			parameters[i] = name + "=" + secret.Mask
		case hidden && parameter != "":
			parameters[i] = secret.Mask
		}
	}
	shown.User, shown.RawQuery = nil, strings.Join(parameters, "&")
	beforeQuery, _, _ := strings.Cut(r.options.URL, "?")
	return environ.Unexpand(shown.String(), beforeQuery)
}
