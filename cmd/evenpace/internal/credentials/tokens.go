package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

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
	config clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current *oauth2.Token
	failure error
	fetched time.Time
}

func newTokens(c Config, base http.RoundTripper) (*tokens, error) {
	id, password := strings.TrimSpace(os.Getenv(ClientIDVariable)), strings.TrimSpace(os.Getenv(ClientSecretVariable))
	if id == "" || password == "" {
		return nil, fmt.Errorf("--token-url needs %s and %s in the environment", ClientIDVariable, ClientSecretVariable)
	}
	return &tokens{
		config: clientcredentials.Config{ClientID: id, ClientSecret: password, TokenURL: c.TokenURL, Scopes: c.TokenScopes},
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
