package request

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

var envelopeFields = []string{"custom_id", "method", "url", "body"}

// envelopeChoice tells envelopes from bare bodies, and holds a file to one kind.
type envelopeChoice struct {
	chosen    bool // by the user
	envelopes bool
	firstLine int
}

func (c *envelopeChoice) isEnvelope(row *input.Row) (bool, error) {
	if c.chosen {
		return c.envelopes, nil
	}
	known, named, addressed := 0, false, false
	for _, member := range row.Members() {
		name := strings.ToLower(strings.TrimSpace(member.Name))
		if slices.Contains(envelopeFields, name) {
			known++
			named, addressed = named || name == "custom_id", addressed || name == "url" || name == "body"
		}
	}
	envelope := named && addressed && known == len(row.Members())
	if c.firstLine == 0 {
		c.firstLine, c.envelopes = row.Line, envelope
	}
	switch {
	case !envelope && known >= 3:
		return false, errors.New("this may be an envelope or a body; pass --envelopes or --envelopes=false")
	case envelope != c.envelopes:
		return false, fmt.Errorf("of this line and line %d, only one is an envelope of custom_id, method, url and body", c.firstLine)
	}
	return envelope, nil
}

// wrapperHint recognises a row of Anthropic's batch files. It is sent whole, as
// a route that takes many requests wants it, but most routes want what is inside.
func wrapperHint(row *input.Row) string {
	if len(row.Members()) != 2 {
		return ""
	}
	_, noID := row.Field("custom_id")
	if params, err := row.Field("params"); noID != nil || err != nil || params.Scalar() {
		return ""
	}
	return ". Each row is sent whole; to send only its params, pass --id custom_id --body '{{params}}'"
}

func (r *Recipe) openEnvelope(row *input.Row) (item batch.Item, err error) {
	if r.options.Body != nil || len(r.url.Fields()) > 0 {
		return item, errors.New("an envelope has its own URL and body; drop --body and the fields in --url, or pass --envelopes=false")
	}
	if row.Members() == nil {
		return item, errors.New("an envelope must be a JSON object")
	}
	var met []string
	for _, member := range row.Members() {
		name := strings.ToLower(strings.TrimSpace(member.Name))
		if slices.Contains(met, name) {
			return item, fmt.Errorf("the envelope has more than one %s", name)
		}
		met = append(met, name)
		if err := r.setEnvelopeField(&item, name, input.ValueOf(member.Value)); err != nil {
			return item, fmt.Errorf("the envelope's %.40q: %w", name, err)
		}
	}
	if method := cmp.Or(item.Method, r.options.Method); call.IsRead(method) {
		if len(item.Body) > len("{}") {
			return item, fmt.Errorf("the envelope has a body, which a %s cannot carry", method)
		}
		item.Body = nil
	}
	return item, nil
}

func (r *Recipe) setEnvelopeField(item *batch.Item, name string, value input.Value) (err error) {
	switch {
	case name == "custom_id":
		item.ID, err = idOf(value)
	case name == "method":
		item.Method, err = ParseMethod(value.Text)
	case name == "url" && value.JSON[0] == '"':
		item.URL, err = resolve(r.target, strings.TrimSpace(value.Text))
	case name == "url":
		err = errors.New("must be a string")
	case name == "body" && value.Scalar():
		err = errors.New("must be a JSON object or array, not text that holds one")
	case name == "body":
		if value.Text != "null" {
			item.Body = value.JSON
		}
	default:
		err = fmt.Errorf("an envelope holds only %s", strings.Join(envelopeFields, ", "))
	}
	return err
}

// resolve keeps an envelope under base, so that a file cannot send the
// credentials elsewhere, and so that no base path is dropped unnoticed.
func resolve(base *url.URL, reference string) (string, error) {
	if reference == "" {
		return "", errors.New("is empty")
	}
	relative, err := url.Parse(reference)
	if err != nil {
		return "", secret.WithoutURL(err)
	}
	httptext.KeepEscapes(relative)
	resolved := base.JoinPath("/").ResolveReference(relative)
	under := strings.TrimSuffix(base.Path, "/") + "/"
	if resolved.Scheme != base.Scheme || !strings.EqualFold(resolved.Host, base.Host) ||
		!strings.HasPrefix(path.Clean("/"+resolved.Path)+"/", under) {
		return "", fmt.Errorf("%.200q does not lie under --url", resolved.Scheme+"://"+resolved.Host+resolved.EscapedPath())
	}
	resolved.User, resolved.RawQuery = base.User, httptext.JoinQueries(resolved.RawQuery, base.RawQuery)
	resolved.RawQuery = strings.ReplaceAll(resolved.RawQuery, " ", "%20")
	if resolved.Fragment != "" {
		return "", errors.New("nothing after # would be sent; write %23 for the character")
	}
	return resolved.String(), nil
}
