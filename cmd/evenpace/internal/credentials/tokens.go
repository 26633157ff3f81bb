package credentials

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/plain"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
)

// The environment variables that hold the OAuth2 client's credentials.
const (
	ClientIDVariable     = "EVENPACE_CLIENT_ID"
	ClientSecretVariable = "EVENPACE_CLIENT_SECRET"
)

const (
	tokenTimeout = 30 * time.Second
	// tokenPause is the least time between two tokens fetched because of a failure.
	tokenPause = 2 * time.Second
)

// tokens holds the current token. Unlike oauth2's own cache it drops one that
// the API refuses, and does not ask a failing endpoint once for every row.
type tokens struct {
	config  clientcredentials.Config
	client  *http.Client
	secrets []string

	mu      sync.Mutex
	current *oauth2.Token
	failure error
	fetched time.Time
	// replaced says that the API has refused a token.
	replaced bool

	// accepted is the token of the latest answer that was no 401.
	accepted atomic.Pointer[oauth2.Token]
}

// ClientID returns the OAuth2 client's id.
func ClientID() string { return strings.TrimSpace(os.Getenv(ClientIDVariable)) }

func newTokens(c Config, base http.RoundTripper) (*tokens, error) {
	id, password := ClientID(), strings.TrimSpace(os.Getenv(ClientSecretVariable))
	if id == "" || password == "" {
		return nil, fmt.Errorf("--token-url needs %s and %s in the environment", ClientIDVariable, ClientSecretVariable)
	}
	endpoint, err := httptext.ParseURL(c.TokenURL)
	if err != nil {
		return nil, fmt.Errorf("--token-url: %w", err)
	}
	return &tokens{
		config: clientcredentials.Config{
			ClientID: id, ClientSecret: password, TokenURL: c.TokenURL, Scopes: c.TokenScopes, EndpointParams: c.TokenParams,
		},
		client:  &http.Client{Transport: tokenEndpoint{base, httptext.Origin(endpoint), c.TokenHeader}, Timeout: tokenTimeout},
		secrets: append([]string{password}, c.Secrets...),
	}, nil
}

// tokenEndpoint adds the headers for the token request, and lets no redirect take it, with its secret, elsewhere.
type tokenEndpoint struct {
	base   http.RoundTripper
	origin string
	header http.Header
}

func (t tokenEndpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin := httptext.Origin(req.URL); origin != t.origin {
		call.CloseBody(req)
		return nil, fmt.Errorf("the endpoint redirects to %s, which is not given the client's secret; check --token-url", origin)
	}
	req = req.Clone(req.Context())
	maps.Copy(req.Header, t.header)
	return t.base.RoundTrip(req)
}

func (t *tokens) get() (*oauth2.Token, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.getLocked()
}

func (t *tokens) getLocked() (*oauth2.Token, error) {
	if !t.current.Valid() && (t.failure == nil || time.Since(t.fetched) >= tokenPause) {
		token, err := t.config.Token(context.WithValue(context.Background(), oauth2.HTTPClient, t.client))
		if t.fetched, t.failure = time.Now(), t.explain(err); err == nil {
			t.current = token
		}
	}
	// A token is renewed ten seconds early, and serves meanwhile if that fails.
	if t.failure != nil && (t.current == nil || time.Now().After(t.current.Expiry)) {
		return nil, t.failure
	}
	return t.current, nil
}

// replace returns another token than the one that the API refused, or nil.
func (t *tokens) replace(refused *oauth2.Token) *oauth2.Token {
	t.mu.Lock()
	defer t.mu.Unlock()
	// If a new token did not help just now, nor will another.
	futile := t.replaced && t.accepted.Load() != refused && time.Since(t.fetched) < tokenPause
	if t.current == refused && !futile {
		t.current, t.replaced = nil, true
	}
	if token, err := t.getLocked(); err == nil && token.AccessToken != refused.AccessToken {
		return token
	}
	return nil
}

// explain leaves out the endpoint's own words but for its error code. Even that
// may echo a secret, or hold a terminal's escape codes.
func (t *tokens) explain(err error) error {
	if err == nil {
		return nil
	}
	cause := secret.WithoutURL(err).Error()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		cause = strings.TrimSpace(fmt.Sprint("the endpoint answered ", status, " ", http.StatusText(status), " ", refusal.ErrorCode))
	}
	return fmt.Errorf("no OAuth2 token: %.300s", plain.Line(string(secret.Hide([]byte(cause), t.secrets...))))
}
