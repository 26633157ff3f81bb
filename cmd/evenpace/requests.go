package main

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/internal/template"
)

var headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// recipe turns rows into requests.
type recipe struct {
	flags *runFlags
	url   *template.Template
	// target is the URL with its fields unfilled, by which the journal knows the job.
	target *url.URL
	// secretQuery holds the parameters that come from the environment. They are
	// added as a request leaves, so that a new secret does not make a new job.
	secretQuery string
	body        *template.Template
	shared      http.Header
	rowHeaders  []rowHeader
}

type rowHeader struct {
	name  string
	value *template.Template
}

func newRecipe(f *runFlags) (*recipe, error) {
	r := &recipe{flags: f, shared: http.Header{}}
	if err := r.parseURL(strings.TrimSpace(f.url)); err != nil {
		return nil, fmt.Errorf("--url: %w", secret.WithoutURL(err))
	}
	for i, header := range f.headers {
		if err := r.parseHeader(header); err != nil {
			return nil, fmt.Errorf("--header number %d: %w", i+1, err)
		}
	}
	if err := r.parseBody(f.body); err != nil {
		return nil, fmt.Errorf("--body: %w", err)
	}
	if r.shared.Get("User-Agent") == "" {
		r.shared.Set("User-Agent", "evenpace")
	}
	return r, nil
}

func (r *recipe) parseURL(text string) (err error) {
	text, query, _ := strings.Cut(text, "?")
	var open, hidden []string
	for parameter := range strings.FieldsFuncSeq(query, func(char rune) bool { return char == '&' }) {
		expanded, err := expandEnv(parameter, url.QueryEscape)
		switch {
		case err != nil:
			return err
		case expanded == parameter:
			open = append(open, parameter)
		case strings.Contains(parameter, "{{"):
			return errors.New("one query parameter cannot take both a field and an environment variable")
		default:
			hidden = append(hidden, expanded)
		}
	}
	r.secretQuery = strings.Join(hidden, "&")
	if text, err = expandPlain(text); err != nil {
		return err
	}
	if len(open) > 0 {
		text += "?" + strings.Join(open, "&")
	}
	if r.url, err = template.URL(text); err != nil {
		return err
	}
	r.target, err = parseHTTPURL(r.url.Outline(url.PathEscape))
	return err
}

// parseHTTPURL quotes nothing in its errors, since a URL may hold a password.
func parseHTTPURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("not a valid URL that begins with http:// or https:// and a host")
	}
	return parsed, nil
}

func (r *recipe) parseHeader(text string) error {
	name, value, found := strings.Cut(text, ":")
	if name = strings.TrimSpace(name); !found || !headerName.MatchString(name) {
		return errors.New("write it as 'Name: value'")
	}
	name = http.CanonicalHeaderKey(name)
	parsed, err := template.Header(strings.TrimSpace(value), expandPlain)
	if err != nil {
		return err
	}
	if len(parsed.Fields()) == 0 {
		r.shared.Add(name, parsed.Outline(nil))
		return nil
	}
	if name == "Host" {
		return errors.New("a field cannot choose the host")
	}
	r.rowHeaders = append(r.rowHeaders, rowHeader{name, parsed})
	return nil
}

func (r *recipe) parseBody(text string) (err error) {
	if text == "" {
		return nil
	}
	if call.IsRead(r.flags.method) {
		return fmt.Errorf("a %s has no body", r.flags.method)
	}
	if path, isFile := strings.CutPrefix(text, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if text, err = input.Text(file); err != nil {
			return err
		}
	}
	r.body, err = template.Body(strings.TrimSpace(text))
	return err
}

func parseMethod(text string) (string, error) {
	methods := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet, http.MethodHead}
	if method := strings.ToUpper(strings.TrimSpace(text)); slices.Contains(methods, method) {
		return method, nil
	}
	return "", fmt.Errorf("%.40q is not one of %s", text, strings.Join(methods, ", "))
}

// fields returns every field that a flag names.
func (r *recipe) fields() []string {
	names := r.url.Fields()
	if r.flags.id != "" {
		names = append(names, r.flags.id)
	}
	if r.body != nil {
		names = append(names, r.body.Fields()...)
	}
	for _, header := range r.rowHeaders {
		names = append(names, header.value.Fields()...)
	}
	return names
}

// items reads file once. onLayout may be nil.
func (r *recipe) items(file io.Reader, onLayout func(string)) iter.Seq2[batch.Item, error] {
	return func(yield func(batch.Item, error) bool) {
		options := r.flags.inputOptions(r.fields())
		options.OnLayout = onLayout
		kind := envelopeChoice{chosen: r.flags.given("envelopes"), envelopes: r.flags.envelopes}
		for row, err := range input.Rows(file, options) {
			var item batch.Item
			if err == nil {
				if item, err = r.item(row, &kind); err != nil {
					err = &input.LineError{Line: row.Line, Err: err}
				}
			}
			if !yield(item, err) {
				return
			}
		}
	}
}

func (r *recipe) item(row *input.Row, kind *envelopeChoice) (item batch.Item, err error) {
	enveloped, err := kind.isEnvelope(row)
	if err != nil {
		return item, err
	}
	if enveloped {
		item, err = r.openEnvelope(row)
	} else {
		item, err = r.fill(row)
	}
	if err != nil {
		return item, err
	}
	item.Line = row.Line
	if r.flags.id != "" {
		value, err := row.Field(r.flags.id)
		if err == nil {
			item.ID, err = idOf(value)
		}
		if err != nil {
			return item, fmt.Errorf("--id: %w", err)
		}
	}
	item.Header, err = r.headerOf(row)
	return item, err
}

func (r *recipe) fill(row *input.Row) (item batch.Item, err error) {
	address, err := r.url.Fill(row)
	if err != nil {
		return item, err
	}
	item.URL = string(address)
	switch {
	case r.body != nil:
		item.Body, err = r.body.Fill(row)
	case !r.flags.given("body") && !call.IsRead(r.flags.method):
		item.Body = row.JSON()
	}
	return item, err
}

func (r *recipe) headerOf(row *input.Row) (http.Header, error) {
	if len(r.rowHeaders) == 0 {
		return nil, nil
	}
	header := http.Header{}
	for _, h := range r.rowHeaders {
		value, err := h.value.Fill(row)
		if err != nil {
			return nil, err
		}
		header.Add(h.name, string(value))
	}
	return header, nil
}

func idOf(value input.Value) (string, error) {
	id := strings.TrimSpace(value.Text)
	if id == "" || !value.Scalar() {
		return "", fmt.Errorf("the id is %.40q, but must be a string or a number and not empty", value.Text)
	}
	if value.Rounded() {
		return "", fmt.Errorf("the id is %q, which a spreadsheet may have rounded; format the column as text", id)
	}
	return id, nil
}
