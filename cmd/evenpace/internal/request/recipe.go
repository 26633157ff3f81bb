// Package request turns the rows of a file into the requests of a batch job.
package request

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/template"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// Options are the flags that shape a request.
type Options struct {
	URL, Method, ID string
	Headers         []string
	// Body is a template, or @FILE. Nil means the row itself, and empty means no body.
	Body *string
	// Envelopes, if not nil, says whether JSON rows are envelopes.
	Envelopes *bool
	Input     input.Options
}

// Recipe turns rows into requests.
type Recipe struct {
	options Options
	url     *template.Template
	// target is the URL with its fields unfilled, by which the journal knows the job.
	target *url.URL
	// secretQuery holds the parameters that come from the environment. They are
	// added as a request leaves, so that a new secret does not make a new job.
	secretQuery string
	body        *template.Template
	shared      http.Header
	rowHeaders  []rowHeader
	// form says that bodies are form-encoded, and formText that the template is written as a form.
	form, formText bool
}

// unwritten matches the media types under which a server would not take JSON.
var unwritten = regexp.MustCompile(`(?i)^multipart/|[/+](xml|csv)\s*$`)

type rowHeader struct {
	name  string
	value *template.Template
}

// NewRecipe checks the options. Its errors name the flag at fault.
func NewRecipe(o Options) (*Recipe, error) {
	r := &Recipe{options: o, shared: http.Header{}}
	if err := r.parseURL(strings.TrimSpace(o.URL)); err != nil {
		return nil, fmt.Errorf("--url: %w", secret.WithoutURL(err))
	}
	for i, header := range o.Headers {
		if err := r.parseHeader(header); err != nil {
			return nil, fmt.Errorf("--header number %d: %w", i+1, err)
		}
	}
	mediaType, _, _ := strings.Cut(r.shared.Get("Content-Type"), ";")
	r.form = strings.EqualFold(strings.TrimSpace(mediaType), formType)
	if err := r.parseBody(o.Body); err != nil {
		return nil, fmt.Errorf("--body: %w", err)
	}
	if unwritten.MatchString(mediaType) && (r.body != nil || r.sendsWholeRow()) {
		return nil, fmt.Errorf("--header: a body is written as JSON or as %s, and cannot be %s", formType, mediaType)
	}
	if r.shared.Get("User-Agent") == "" {
		r.shared.Set("User-Agent", "evenpace")
	}
	return r, nil
}

func (r *Recipe) parseURL(text string) (err error) {
	text, query, _ := strings.Cut(text, "?")
	var open, hidden []string
	for parameter := range strings.FieldsFuncSeq(query, func(char rune) bool { return char == '&' }) {
		expanded, err := environ.Escaped(parameter, url.QueryEscape)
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
	if text, err = environ.Expand(text); err != nil {
		return err
	}
	if len(open) > 0 {
		text += "?" + strings.Join(open, "&")
	}
	if r.url, err = template.URL(text); err != nil {
		return err
	}
	r.target, err = httptext.ParseURL(r.url.Outline(url.PathEscape))
	return err
}

func (r *Recipe) parseHeader(text string) error {
	name, value, err := httptext.SplitHeader(text)
	if err != nil {
		return err
	}
	parsed, err := template.Header(value, environ.Expand)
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

func (r *Recipe) parseBody(given *string) (err error) {
	if given == nil || *given == "" {
		return nil
	}
	text := *given
	if call.IsRead(r.options.Method) {
		return fmt.Errorf("a %s has no body", r.options.Method)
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
	text = strings.TrimSpace(text)
	if reference := environ.Reference(text); reference != "" {
		return fmt.Errorf("%s is not taken from the environment here, since a credential belongs in -H or --url; "+
			`for any other value let the shell fill it in, and for the text itself write the $ as \u0024, or in a form as %%24`, reference)
	}
	if r.body, err = template.Body(text); err == nil || !formLike.MatchString(text) {
		return err
	}
	if !r.form {
		return fmt.Errorf("not valid JSON; to send a form, add -H 'Content-Type: %s'", formType)
	}
	r.formText = true
	r.body, err = template.Form(text)
	return err
}

// ParseMethod accepts the methods that a job may use, in any letter case.
func ParseMethod(text string) (string, error) {
	methods := []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet, http.MethodHead}
	if method := strings.ToUpper(strings.TrimSpace(text)); slices.Contains(methods, method) {
		return method, nil
	}
	return "", fmt.Errorf("%.40q is not one of %s", text, strings.Join(methods, ", "))
}

// fields returns every field that a flag names.
func (r *Recipe) fields() []input.Names {
	names := r.url.Fields()
	if r.options.ID != "" {
		names = append(names, input.Names{r.options.ID})
	}
	if r.body != nil {
		names = append(names, r.body.Fields()...)
	}
	for _, header := range r.rowHeaders {
		names = append(names, header.value.Fields()...)
	}
	return names
}

// credentialFields returns those that fill a header or a query parameter that
// is named like a credential. The id is none, since the results show it.
func (r *Recipe) credentialFields() (fields []input.Names) {
	for _, header := range r.rowHeaders {
		for _, names := range header.value.Fields() {
			if secret.NamesCredential(header.name) || secret.NamesCredential(names[0]) {
				fields = append(fields, names)
			}
		}
	}
	_, query, _ := strings.Cut(r.options.URL, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if parsed, err := template.Form(value); err == nil && secret.NamesCredential(name) {
			fields = append(fields, parsed.Fields()...)
		}
	}
	return slices.DeleteFunc(fields, func(names input.Names) bool { return strings.EqualFold(names[0], r.options.ID) })
}

// IsForm says whether bodies are form-encoded, and so are not JSON.
func (r *Recipe) IsForm() bool { return r.form }

// Target is the URL with its fields unfilled, by which the journal knows the job.
func (r *Recipe) Target() *url.URL { return r.target }

// Header holds the headers that are the same for every row.
func (r *Recipe) Header() http.Header { return r.shared }

// SecretQuery holds the query parameters that come from the environment.
func (r *Recipe) SecretQuery() string { return r.secretQuery }

// Secrets are the credentials that the URL and the headers take from the environment.
func (r *Recipe) Secrets() []string {
	return append(environ.Values(r.options.Headers...), environ.Secrets(r.options.URL)...)
}
