// Package credentials adds OAuth2 tokens and secret query parameters to
// requests as they leave, and masks them where a server echoes them.
package credentials

import (
	"io"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/oauth2"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// Config says which credentials to add.
type Config struct {
	// Query is added to each request's own.
	Query string
	// Secrets are masked in errors, whatever header or part of the URL holds them.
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
	base   http.RoundTripper
	config Config
	tokens *tokens // nil without OAuth2
	// inQuery are the credentials that Config.Query holds.
	inQuery []string
}

// Add returns a transport that adds the credentials, or base if there are none.
func Add(base http.RoundTripper, c Config) (_ http.RoundTripper, err error) {
	s := &signer{base: base, config: c, inQuery: secret.Credentials(&http.Request{URL: &url.URL{RawQuery: c.Query}})}
	switch {
	case c.TokenURL != "":
		s.tokens, err = newTokens(c, base)
	case c.Query == "" && len(c.Secrets) == 0:
		return base, nil
	}
	return s, err
}

func (s *signer) RoundTrip(req *http.Request) (*http.Response, error) {
	if call.LeftOrigin(req) {
		return s.base.RoundTrip(req)
	}
	if ownToken := s.config.Relay && req.Header.Get("Authorization") != ""; s.tokens == nil || ownToken {
		return s.send(req, req.Body, nil)
	}
	token, err := s.tokens.get()
	if err != nil {
		call.CloseBody(req)
		return nil, call.HeldBack{Cause: err}
	}
	resp, err := s.send(req, req.Body, token)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	// A 401 says that nothing was done, so the request goes once more if there is another token.
	renewed := s.tokens.replace(token)
	if renewed == nil {
		return resp, nil
	}
	body, reopened := reopen(req)
	if !reopened {
		return resp, nil
	}
	_ = resp.Body.Close()
	return s.send(req, body, renewed)
}

func reopen(req *http.Request) (body io.ReadCloser, reopened bool) {
	if !call.HasBody(req) {
		return req.Body, true
	}
	state := call.StateFrom(req.Context())
	if state == nil || state.Reopen == nil {
		return nil, false
	}
	body, err := state.Reopen()
	return body, err == nil
}

func (s *signer) send(req *http.Request, body io.ReadCloser, token *oauth2.Token) (*http.Response, error) {
	signed := req.Clone(req.Context())
	if signed.Body = body; req.Response != nil {
		// A redirect may repeat the query, masked.
		signed.URL.RawQuery = httptext.WithoutParameters(signed.URL.RawQuery, s.config.Query)
	}
	signed.URL.RawQuery = httptext.JoinQueries(signed.URL.RawQuery, s.config.Query)
	// The layers above cannot mask an echo of credentials that they never saw.
	added := s.inQuery
	if token != nil {
		token.SetAuthHeader(signed)
		added = append(slices.Clip(added), token.AccessToken)
	}
	masking := !s.config.Relay && len(added) > 0
	if masking {
		// net/http then asks for gzip itself, and undoes it.
		signed.Header.Del("Accept-Encoding")
	}
	resp, err := s.base.RoundTrip(signed)
	if err != nil {
		return nil, maskError(err, slices.Concat(secret.Credentials(signed), s.config.Secrets))
	}
	if token != nil && resp.StatusCode != http.StatusUnauthorized {
		s.tokens.accepted.Store(token)
	}
	// The body of a 101 is the connection itself.
	if masking && resp.StatusCode != http.StatusSwitchingProtocols {
		maskResponse(resp, added)
	}
	return resp, nil
}

func maskResponse(resp *http.Response, credentials []string) {
	for _, values := range resp.Header {
		for i, value := range values {
			values[i] = string(secret.Hide([]byte(value), credentials...))
		}
	}
	resp.Status = string(secret.Hide([]byte(resp.Status), credentials...))
	resp.Body = maskedBody{resp.Body, secret.HideIn(resp.Body, credentials...), credentials}
}

type maskedBody struct {
	io.Closer
	masked      io.Reader
	credentials []string
}

func (b maskedBody) Read(into []byte) (int, error) {
	n, err := b.masked.Read(into)
	return n, maskError(err, b.credentials)
}

// maskedError is a transport's error that quoted a credential, as net/http does
// with a reply or a trailer that it cannot parse.
type maskedError struct {
	cause error
	text  string
}

func maskError(err error, credentials []string) error {
	if err == nil {
		return nil
	}
	if text := string(secret.Hide([]byte(err.Error()), credentials...)); text != err.Error() {
		return maskedError{err, text}
	}
	return err
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
