package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/evenpace-go/evenpace/internal/call"
)

// mostRedirects is net/http's own bound.
const mostRedirects = 10

// checkRedirect is the policy of a client that has none.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) >= mostRedirects {
		return fmt.Errorf("stopped after %d redirects", mostRedirects)
	}
	return doubtDiversion(req.Response)
}

// doubtDiversion returns an error for a 301 or 302 to a write. net/http follows
// it with a GET, whose answer, often a login page, says nothing of the write.
func doubtDiversion(hop *http.Response) error {
	if hop.StatusCode != http.StatusMovedPermanently && hop.StatusCode != http.StatusFound || hop.Request == nil || call.IsRead(hop.Request.Method) {
		return nil
	}
	state := call.StateFrom(hop.Request.Context())
	if state == nil || state.Doubter == nil {
		return nil
	}
	return state.Doubt(fmt.Errorf("the %s was redirected with status %d", hop.Request.Method, hop.StatusCode))
}

type unvettedKey struct{}

// RoundTrip marks the redirects that are followed by an http.Client that Wrap did not make.
func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Response != nil && !t.vetsRedirects {
		req = req.WithContext(context.WithValue(req.Context(), unvettedKey{}, true))
	}
	return t.Transport.RoundTrip(req)
}

// diverted is for ResponseError: it reports what checkRedirect had no chance to stop.
func diverted(resp *http.Response) error {
	if resp.Request == nil || resp.Request.Context().Value(unvettedKey{}) == nil {
		return nil
	}
	for hop := resp.Request.Response; hop != nil && hop.Request != nil; hop = hop.Request.Response {
		if err := doubtDiversion(hop); err != nil {
			return err
		}
	}
	return nil
}
