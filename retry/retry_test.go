package retry_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

func post(hc *http.Client, url string) error {
	resp, err := hc.Post(url, "application/json", strings.NewReader("{}"))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return client.ResponseError(resp)
}

func TestRetriesWithoutTheOtherLayers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewSilentWindow(testserver.Window{Limit: 1, Length: 5 * time.Second}, testserver.Options{})
		retrier, err := retry.New(testserver.Direct{Handler: server}, retry.Config{})
		require.NoError(t, err)
		for range 2 {
			assert.NoError(t, post(&http.Client{Transport: retrier}, "http://api.test/"))
		}
		assert.Equal(t, testserver.Stats{Requests: 3, Refused: 1, Applied: 2}, server.Stats())
	})
}

func TestOverOAuth2(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	for want, source := range map[error]oauth2.TokenSource{
		retry.ErrNotSent: (&clientcredentials.Config{TokenURL: server.URL + "/token"}).TokenSource(t.Context()),
		retry.ErrUnknown: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}),
	} {
		hc, err := client.Wrap(oauth2.NewClient(t.Context(), source))
		require.NoError(t, err)
		assert.ErrorIs(t, post(hc, server.URL), want)
	}
}

func TestAnOAuth2TokenStaysOnItsOrigin(t *testing.T) {
	tokens := map[string]string{}
	base := testserver.Direct{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tokens[r.URL.Host] = r.Header.Get("Authorization"); r.URL.Host == "api.test" {
			http.Redirect(w, r, "http://files.test/", http.StatusFound)
		}
	})}
	withToken := func(base http.RoundTripper) *http.Client {
		return &http.Client{Transport: &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}), Base: base}}
	}
	over, err := client.Wrap(withToken(base))
	require.NoError(t, err)
	paced, err := client.NewTransport(base)
	require.NoError(t, err)
	for _, hc := range []*http.Client{over, withToken(paced)} {
		clear(tokens)
		resp, err := hc.Get("http://api.test/")
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, map[string]string{"api.test": "Bearer token", "files.test": ""}, tokens)
	}
}
