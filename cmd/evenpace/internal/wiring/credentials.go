package wiring

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/credentials"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/environ"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
)

func (f *Flags) withCredentials(base http.RoundTripper, use Use) (_ http.RoundTripper, err error) {
	if f.TokenURL != "" && use.Header.Get("Authorization") != "" {
		return nil, errors.New("--token-url sets the Authorization header; drop one or the other")
	}
	config := credentials.Config{
		Query: use.SecretQuery, Relay: use.Relay != nil, TokenURL: f.TokenURL, TokenScopes: f.tokenScopes,
		Secrets: slices.Concat(use.Secrets, environ.Secrets(f.tokenParams...), environ.Values(f.tokenHeaders...)),
	}
	if config.TokenHeader, err = httptext.ExpandHeaders(f.tokenHeaders, environ.Expand); err != nil {
		return nil, fmt.Errorf("--token-header %w", err)
	}
	if config.TokenParams, err = parseParams(f.tokenParams); err != nil {
		return nil, fmt.Errorf("--token-param: %w", err)
	}
	if config.TokenParams.Has("scope") && len(f.tokenScopes) > 0 {
		return nil, errors.New("--token-param names the scope, and so does --token-scope; drop one or the other")
	}
	return credentials.Add(base, config)
}

// Account describes, for a job to be known by, whose account the transport acts
// for. A token and the client's secret are no part of it, since they are renewed.
func (f *Flags) Account() map[string]string {
	if f.TokenURL == "" {
		return nil
	}
	// Connect reports what is wrong with these.
	header, _ := httptext.ExpandHeaders(f.tokenHeaders, environ.Expand)
	params, _ := parseParams(f.tokenParams)
	scopes := slices.Sorted(slices.Values(f.tokenScopes))
	return map[string]string{
		"the OAuth2 client": fmt.Sprintf("%q %q %q %s %s", f.TokenURL, credentials.ClientID(), scopes, params.Encode(), url.Values(header).Encode()),
	}
}

func parseParams(texts []string) (url.Values, error) {
	params := url.Values{}
	for _, text := range texts {
		name, value, found := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !found || name == "" {
			return nil, errors.New("write it as name=value")
		}
		value, err := environ.Expand(value)
		if err != nil {
			return nil, err
		}
		params.Add(name, value)
	}
	return params, nil
}
