// Package credentials adds OAuth2 tokens and secret query parameters to
// requests as they leave, and masks them where a server echoes them.
package credentials

import (
	"net/http"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// Config says which credentials to add.
type Config struct {
	// Query is added to each request's own.
	Query string
	// Secrets are masked in responses, whatever header or part of the URL holds them.
	Secrets []string
	// TokenURL, if set, is where OAuth2 tokens come from.
	TokenURL    string
	TokenScopes []string
	// TokenParams and TokenHeader are added to each request for a token.
	TokenParams url.Values
	TokenHeader http.Header
	// Relay leaves responses as they are, unmasked, and gives no token to
	// a request with an Authorization header of its own.
	Relay bool
}

// signer adds credentials beneath the pacer, so that none goes stale in the queue.
type signer struct {
	base    http.RoundTripper
	query   string
	tokens  *tokens // nil without OAuth2
	secrets []string
	relay   bool
}

// Add returns a transport that adds the credentials, or base if there are none.
func Add(base http.RoundTripper, c Config) (_ http.RoundTripper, err error) {
	s := &signer{base: base, query: c.Query, secrets: c.Secrets, relay: c.Relay}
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
	if ownToken := s.relay && req.Header.Get("Authorization") != ""; s.tokens != nil && !ownToken {
		if token, err = s.tokens.get(); err != nil {
			call.CloseBody(req)
			return nil, call.HeldBack{Cause: err}
		}
		token.SetAuthHeader(signed)
	}
	// The layers above cannot mask an echo of credentials that they never saw.
	added := func() []string { return append(secret.Credentials(signed), s.secrets...) }
	if resp, err = s.base.RoundTrip(signed); err != nil {
		if text := string(secret.Hide([]byte(err.Error()), added()...)); text != err.Error() {
			err = maskedError{err, text}
		}
		return nil, err
	}
	if token != nil && resp.StatusCode == http.StatusUnauthorized {
		s.tokens.discard(token)
	}
	// The body of a 101 is the connection itself.
	if s.relay || resp.StatusCode == http.StatusSwitchingProtocols {
		return resp, nil
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", string(secret.Hide([]byte(location), added()...)))
	}
	resp.Body = newMasker(resp.Body, added())
	return resp, nil
}

// maskedError is a transport's error that quoted a credential, as net/http does
// with a reply that it cannot parse.
type maskedError struct {
	cause error
	text  string
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
