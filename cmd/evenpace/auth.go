package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

const (
	clientIDVariable     = "EVENPACE_CLIENT_ID"
	clientSecretVariable = "EVENPACE_CLIENT_SECRET"

	// scrubbed is more of a response than the journal keeps.
	scrubbed = 2 << 20

	tokenTimeout = 30 * time.Second
	// tokenPause is the least time between two tokens fetched because of a failure.
	tokenPause = 2 * time.Second
)

// signer adds credentials beneath the pacer, so that none goes stale in the queue.
type signer struct {
	base   http.RoundTripper
	query  string
	tokens *tokens // nil without OAuth2
	// secrets are masked in responses, whatever header or part of the URL holds them.
	secrets []string
}

func withCredentials(base http.RoundTripper, f *runFlags, recipe *recipe) (_ http.RoundTripper, err error) {
	s := &signer{base: base, query: recipe.secretQuery, secrets: append(secretsIn(f.headers...), secretsIn(f.url)...)}
	switch {
	case f.tokenURL == "" && s.query == "" && len(s.secrets) == 0:
		return base, nil
	case f.tokenURL == "":
	case recipe.shared.Get("Authorization") != "":
		err = errors.New("--token-url sets the Authorization header; drop one or the other")
	default:
		s.tokens, err = newTokens(f, base)
	}
	return s, err
}

func (s *signer) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	signed := req.Clone(req.Context())
	signed.URL.RawQuery = joinQueries(signed.URL.RawQuery, s.query)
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

// tokens holds the current token. Unlike oauth2's own cache it drops one that
// the API refuses, and does not ask a failing endpoint once for every row.
type tokens struct {
	config clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current *oauth2.Token
	failure error
	fetched time.Time
}

func newTokens(f *runFlags, base http.RoundTripper) (*tokens, error) {
	if _, err := parseHTTPURL(f.tokenURL); err != nil {
		return nil, fmt.Errorf("--token-url: %w", err)
	}
	id, password := strings.TrimSpace(os.Getenv(clientIDVariable)), strings.TrimSpace(os.Getenv(clientSecretVariable))
	if id == "" || password == "" {
		return nil, fmt.Errorf("--token-url needs %s and %s in the environment", clientIDVariable, clientSecretVariable)
	}
	return &tokens{
		config: clientcredentials.Config{ClientID: id, ClientSecret: password, TokenURL: f.tokenURL, Scopes: f.scopes},
		client: &http.Client{Transport: base, Timeout: tokenTimeout},
	}, nil
}

func (t *tokens) get() (*oauth2.Token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.current.Valid() && (t.failure == nil || time.Since(t.fetched) >= tokenPause) {
		token, err := t.config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, t.client))
		if t.fetched, t.failure = time.Now(), tokenError(err); err == nil {
			t.current = token
		}
	}
	// A token is renewed ten seconds early, and serves meanwhile if that fails.
	if t.failure != nil && (t.current == nil || time.Now().After(t.current.Expiry)) {
		return nil, t.failure
	}
	return t.current, nil
}

func (t *tokens) discard(refused *oauth2.Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == refused && time.Since(t.fetched) >= tokenPause {
		t.current = nil
	}
}

// tokenError leaves out the endpoint's own words, which may echo the secret.
func tokenError(err error) error {
	var refusal *oauth2.RetrieveError
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal):
		return fmt.Errorf("no OAuth2 token: the endpoint answered %s", strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
	return fmt.Errorf("no OAuth2 token: %s", secret.WithoutURL(err).Error())
}
