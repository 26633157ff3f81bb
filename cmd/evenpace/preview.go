package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/secret"
)

const (
	previewed     = 3
	previewedBody = 2000
)

// Any other header may hold a credential.
var harmlessHeaders = []string{"Accept", "Accept-Language", "Content-Type", "User-Agent"}

// preview is --dry-run.
func (r *runner) preview(standing *tally) error {
	toSend, out := r.flags.toSend(standing.pending), r.console.out
	var current batch.Item
	watched := func(yield func(batch.Item, error) bool) {
		for item, err := range r.items() {
			if current = item; !yield(item, err) {
				return
			}
		}
	}
	shown := 0
	for result, err := range r.job.Review(watched) {
		if err != nil {
			return err
		}
		if shown == min(toSend, previewed) {
			break
		}
		if result.Pending {
			shown++
			fmt.Fprintf(out, "# line %d, id %s\n%s\n", result.Line, result.ID, r.describe(current))
		}
	}
	fmt.Fprintf(out, "%s.\nA run would send %s", standing, count(toSend, "request"))
	if toSend > 0 {
		fmt.Fprintf(out, " in about %s, at the limit known before the first answer", roughly(r.api.paced.Forecast(toSend)))
	}
	fmt.Fprintln(out, ". Nothing was sent.")
	return nil
}

func (r *runner) describe(item batch.Item) string {
	var text strings.Builder
	fmt.Fprintln(&text, cmp.Or(item.Method, r.flags.method), r.maskURL(cmp.Or(item.URL, r.recipe.target.String())))
	header := http.Header{}
	if len(item.Body) > 0 {
		header.Set("Content-Type", "application/json")
	}
	if r.flags.tokenURL != "" {
		header.Set("Authorization", secret.Mask)
	}
	maps.Copy(header, r.recipe.shared)
	maps.Copy(header, item.Header)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := secret.Mask
		if slices.Contains(harmlessHeaders, name) || r.recipe.isPlainField(name) {
			value = strings.Join(header[name], ", ")
		}
		fmt.Fprintf(&text, "%s: %s\n", name, value)
	}
	if len(item.Body) > previewedBody {
		fmt.Fprintf(&text, "\n%s... (%d bytes)\n", strings.ToValidUTF8(string(item.Body[:previewedBody]), ""), len(item.Body))
	} else if len(item.Body) > 0 {
		fmt.Fprintf(&text, "\n%s\n", item.Body)
	}
	return text.String()
}

// isPlainField says whether a header holds nothing but data from the row.
func (r *recipe) isPlainField(name string) bool {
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
func (r *runner) maskURL(address string) string {
	shown, err := url.Parse(address)
	if err != nil {
		return secret.Mask
	}
	fixed := strings.Split(joinQueries(r.recipe.target.RawQuery, r.recipe.secretQuery), "&")
	parameters := strings.Split(joinQueries(shown.RawQuery, r.recipe.secretQuery), "&")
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
	beforeQuery, _, _ := strings.Cut(r.flags.url, "?")
	return unexpand(shown.String(), beforeQuery)
}
