package retry

import (
	"errors"
	"maps"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/call"
)

var errOtherOrigin = errors.New("a redirect to another origin is followed only by a read with no body")

// followRedirect carries over what the earlier hops leave in doubt, and keeps
// the caller's credentials and body on the origin that it called.
func (e *exchange) followRedirect() error {
	if write := redirectedWrite(e.req); write != nil {
		e.state.Uncertain, e.state.Key, e.state.AfterWrite = true, write.Key, true
	}
	if !call.LeftOrigin(e.req) {
		return nil
	}
	if e.write || call.HasBody(e.req) {
		return errOtherOrigin
	}
	// Any header may be a credential, so only those that a download needs go along.
	e.req = e.req.Clone(e.req.Context())
	maps.DeleteFunc(e.req.Header, func(name string, _ []string) bool {
		name = strings.ToLower(name)
		return !strings.HasPrefix(name, "accept") && !strings.HasPrefix(name, "if-") && name != "range" && name != "user-agent"
	})
	return nil
}

// redirectedWrite returns the state of the write whose redirect req follows, if that write may have been applied.
func redirectedWrite(req *http.Request) (write *call.State) {
	for hop := req.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		earlier := call.StateFrom(hop.Request.Context())
		// A 301, 302 or 303 may be the answer to a write that was applied.
		if earlier != nil && !call.IsRead(hop.Request.Method) && (earlier.Uncertain || hop.StatusCode < http.StatusTemporaryRedirect) {
			write = earlier
		}
	}
	return write
}
