// Package credentials adds OAuth2 tokens and secret query parameters to
// requests as they leave, and masks them where a server echoes them.
package credentials

import (
	"bytes"
	"io"
	"net/http"

	"golang.org/x/oauth2"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// scrubbed is more of a response than the journal keeps.
const scrubbed = 2 << 20

// Config says which credentials to add.
type Config struct {
	// Query is added to each request's own.
	Query string
	// Secrets are masked in responses, whatever header or part of the URL holds them.
	Secrets []string
	// TokenURL, if set, is where OAuth2 tokens come from.
	TokenURL    string
	TokenScopes []string
}

// signer adds credentials beneath the pacer, so that none goes stale in the queue.
type signer struct {
	base    http.RoundTripper
	query   string
	tokens  *tokens // nil without OAuth2
	secrets []string
}

// Add returns a transport that adds the credentials, or base if there are none.
func Add(base http.RoundTripper, c Config) (_ http.RoundTripper, err error) {
	s := &signer{base: base, query: c.Query, secrets: c.Secrets}
	switch {
	case c.TokenURL != "":
		s.tokens, err = newTokens(c, base)
	case s.query == "" && len(s.secrets) == 0:
		return base, nil
	}
	return s, err
}

func (s *signer) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	signed := req.Clone(req.Context())
	signed.URL.RawQuery = httptext.JoinQueries(signed.URL.RawQuery, s.query)
	var token *oauth2.Token
	if s.tokens != nil {
		if token, err = s.tokens.get(); err != nil {
			call.CloseBody(req)
			return nil, call.HeldBack{Cause: err}
		}
		token.SetAuthHeader(signed)
	}
	if resp, err = s.base.RoundTrip(signed); err != nil {
		return nil, err
	}
	if token != nil && resp.StatusCode == http.StatusUnauthorized {
		s.tokens.discard(token)
	}
	// The layers above cannot mask an echo of credentials that they never saw.
	// A read error is met again when they read on.
	start, _ := io.ReadAll(io.LimitReader(resp.Body, scrubbed))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(secret.Hide(secret.Scrub(start, signed), s.secrets...)), resp.Body), resp.Body}
	return resp, nil
}
