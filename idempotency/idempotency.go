// Package idempotency gives each POST and PATCH one key that lasts for all of
// its attempts.
package idempotency

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"net/http"

	"github.com/google/uuid"

	"github.com/evenpace-go/evenpace/internal/call"
)

// DefaultHeader is the header that carries the key unless another is named.
const DefaultHeader = "Idempotency-Key"

// namespace must never change: reruns depend on deriving the same keys.
var namespace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("https://github.com/evenpace-go/evenpace"))

// Key derives a UUID from a job and an item. The same pair gives the same key
// in every process and every release, so a rerun repeats no write on an API
// that honours keys.
func Key(job, item string) string {
	// The length keeps ("ab", "c") apart from ("a", "bc").
	name := binary.BigEndian.AppendUint64(nil, uint64(len(job)))
	return uuid.NewSHA1(namespace, append(append(name, job...), item...)).String()
}

type contextKey struct{}

// WithKey sets the key for a write made with the returned context, for when an
// SDK builds the request. Use each such context for one write only. A key in
// the request's header wins over it. A new key also marks a write as new, when
// it equals one whose result is unknown.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, contextKey{}, key)
}

// Transport adds a random UUID to each POST and PATCH that has no key.
//
// net/http resends a keyed request by itself when a reused connection dies.
// Package retry prevents that; without it, use Transport only on an API that
// honours keys.
type Transport struct {
	// Base sends the request. Nil means http.DefaultTransport.
	Base http.RoundTripper
	// KeyHeader names the key's header. Empty means DefaultHeader.
	KeyHeader string

	_ [0]func()
}

// RoundTrip implements http.RoundTripper. The response's Request holds the key.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	base := cmp.Or(t.Base, http.DefaultTransport)
	header := cmp.Or(t.KeyHeader, DefaultHeader)
	if !call.NeedsKey(req.Method) || call.HeaderValue(req.Header, header) != "" {
		return base.RoundTrip(req)
	}
	keyed := withKey(req, header)
	resp, err := base.RoundTrip(keyed)
	if resp != nil && resp.Request == nil {
		resp.Request = keyed
	}
	return resp, err
}

// withKey is a function of its own so that its large frame is off the stack while the call waits.
func withKey(req *http.Request, header string) *http.Request {
	// One allocation holds the copy, its context and its header's value.
	keyed := &struct {
		request http.Request
		added   call.AddedKey
		value   [1]string
	}{added: chooseKey(req, header)}
	keyed.request, keyed.value[0] = *req.WithContext(&keyed.added), keyed.added.Key
	keyed.request.Header = make(http.Header, len(req.Header)+1)
	maps.Copy(keyed.request.Header, req.Header)
	keyed.request.Header[http.CanonicalHeaderKey(header)] = keyed.value[:]
	return &keyed.request
}

func chooseKey(req *http.Request, header string) call.AddedKey {
	key, _ := req.Context().Value(contextKey{}).(string)
	chosen := key != ""
	// A redirect is rebuilt from the caller's headers, which lack our key.
	if req.Response != nil && req.Response.Request != nil {
		key = cmp.Or(call.HeaderValue(req.Response.Request.Header, header), key)
	}
	if key == "" {
		key = uuid.NewString()
	}
	return call.AddedKey{Context: req.Context(), Key: key, Chosen: chosen}
}
