// Package below adapts the transport that a user puts under the client, so that
// it neither repeats a write nor takes a token to another origin.
package below

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/evenpace-go/evenpace/internal/call"
)

// Adapt returns base with the retries that it can find turned off, and under a
// guard against the others. base itself is not changed. A pacer whose own base
// is adapted is returned as it is.
func Adapt(base http.RoundTripper) http.RoundTripper {
	if slices.ContainsFunc(fieldsOf(reflect.Indirect(reflect.ValueOf(base))), func(field reflect.Value) bool {
		return field.Kind() == reflect.Interface && !field.IsNil() && field.Elem().Type() == reflect.TypeFor[*adapted]()
	}) {
		return base
	}
	base, _ = tame(base, deepest)
	return &adapted{base: base, plain: plainTransport(layers(base)), standard: isStandard(base)}
}

type adapted struct {
	// plain adds nothing to a request.
	base, plain http.RoundTripper
	// standard says that requests go straight to net/http, through no code that we do not know.
	standard bool
}

// Traces answers call.Traces.
func (a *adapted) Traces() bool { return a.standard }

func (a *adapted) RoundTrip(req *http.Request) (*http.Response, error) {
	if !a.standard && call.LeftOrigin(req) && call.IsRead(req.Method) && !call.HasBody(req) {
		return sendAbroad(a.base, a.plain, req)
	}
	// net/http cannot resend a body, since package retry withholds GetBody.
	if call.IsRead(req.Method) || a.standard && call.HasBody(req) {
		return a.base.RoundTrip(req)
	}
	return sendOnce(a.base, req)
}
