package wiring

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/credentials"
)

func connect(t *testing.T, use Use, args ...string) (*API, error) {
	var flags Flags
	cmd := &cobra.Command{}
	flags.Register(cmd)
	require.NoError(t, cmd.ParseFlags(args))
	if err := flags.Validate(); err != nil {
		return nil, err
	}
	use.Notices = io.Discard
	api, err := Connect(&flags, use)
	if err == nil {
		t.Cleanup(api.Close)
	}
	return api, err
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// post returns the status, or the error's text.
func post(t *testing.T, url string, use Use, args ...string) string {
	api, err := connect(t, use, args...)
	require.NoError(t, err)
	resp, err := api.Client.Post(url, "text/plain", strings.NewReader("x"))
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return resp.Status
}

func setClient(t *testing.T) {
	t.Setenv(credentials.ClientIDVariable, "id")
	t.Setenv(credentials.ClientSecretVariable, "hunter2-client")
}

func TestRatesHaveUnits(t *testing.T) {
	for text, want := range map[string]float64{"2.5": 2.5, "5/s": 5, "120/m": 2, " 120 / Min": 2, "1800/h": 0.5, "100/10s": 10, "30 / 2 minutes": 0.25, "43200/d": 0.5} {
		got, err := parseRate(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "0", "-1/m", "NaN", "Inf", "5/", "5/ms", "1,000/h", "/m", "0/x", "5/10", "5/0s", "-5/-1s"} {
		_, err := parseRate(text)
		assert.ErrorContains(t, err, "100/m", text)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	setClient(t)
	const token = "--token-url=http://127.0.0.1:1/token "
	for args, want := range map[string]string{
		"--rate=fast":                           "--rate must be",
		"--refusal-status=200":                  "--refusal-status must be",
		"--share=flags.go":                      "--share: ",
		"--share=a --redis=redis://127.0.0.1:1": "not both",
		"--wait-limit=0":                        "--wait-limit must be",
		"--token-param=a=b":                     "need --token-url",
		"--token-url=token":                     "--token-url: not a valid URL",
		token + "--token-param=audience":        "name=value",
		token + "--token-header=X-Issuer":       "'Name: value'",
		token + "--token-param=a=${TEST_UNSET}": "TEST_UNSET is not set",
	} {
		_, err := connect(t, Use{}, strings.Fields(args)...)
		assert.ErrorContains(t, err, want)
	}
}

func TestFlagsDecideWhetherAWriteIsSentAgain(t *testing.T) {
	for flags, want := range map[string]string{
		"":                                     "502 Bad Gateway",
		"--refusal-status=502":                 "200 OK",
		"--repeatable-writes":                  "200 OK",
		"--repeatable-writes --wait-limit=1ns": "502 Bad Gateway",
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			var seen atomic.Bool
			url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if !seen.Swap(true) {
					w.WriteHeader(http.StatusBadGateway)
				}
			})
			assert.Equal(t, want, post(t, url, Use{}, strings.Fields(flags)...))
		})
	}
}

func TestParamsAndHeadersReachTheTokenRequestAlone(t *testing.T) {
	setClient(t)
	t.Setenv("TEST_ISSUER", "a&b")
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			assert.Equal(t, "a&b=c", r.PostFormValue("audience"))
			assert.Equal(t, "a&b", r.Header.Get("X-Issuer"))
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"granted"}`)
			return
		}
		assert.Equal(t, "Bearer granted", r.Header.Get("Authorization"))
		assert.Empty(t, r.Header.Get("X-Issuer"))
	})
	assert.Equal(t, "200 OK", post(t, url, Use{},
		"--token-url", url+"/token", "--token-param", "audience=${TEST_ISSUER}=c", "--token-header", "X-Issuer: ${TEST_ISSUER}"))
}

func TestATokenServersWordsAreShownAsText(t *testing.T) {
	setClient(t)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"\u001b[2J hunter2-client"}`)
	})
	assert.Contains(t, post(t, url, Use{}, "--token-url", url), `answered 400 Bad Request \x1b[2J ***`)
}

func TestAnEchoThatIsNotHTTPIsMasked(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			fmt.Fprintf(conn, "%s\r\n\r\n", r.URL.RawQuery)
			assert.NoError(t, conn.Close())
		}
	})
	assert.Contains(t, post(t, url, Use{SecretQuery: "api_key=hunter2-query"}), "api_key=***")
}

func TestShareKeepsTheLimitInTheFolder(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	// Not t.TempDir, whose removal fails the test if a last visit to the store comes meanwhile.
	dir, err := os.MkdirTemp("", "evenpace-share")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.Equal(t, "200 OK", post(t, url, Use{}, "--share", dir))
	files, err := filepath.Glob(filepath.Join(dir, "*.state"))
	require.NoError(t, err)
	assert.NotEmpty(t, files)
}

func TestATokenRequestFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	setClient(t)
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other origin was called") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other, http.StatusTemporaryRedirect) })
	assert.Contains(t, post(t, url, Use{}, "--token-url", url), "redirects to "+other)
}

func TestARedirectTakesTheCredentialsOnlyWithinTheOrigin(t *testing.T) {
	setClient(t)
	other := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI, r.Header["Authorization"]) })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); r.URL.Path {
		case "/token":
			fmt.Fprint(w, `{"access_token":"hunter2-token"}`)
		case "/moved":
			assert.Equal(t, "api_key=hunter2-query Bearer hunter2-token", r.URL.RawQuery+" "+r.Header.Get("Authorization"))
			http.Redirect(w, r, other+"/file", http.StatusFound)
		default:
			http.Redirect(w, r, "/moved?"+r.URL.RawQuery, http.StatusFound)
		}
	})
	api, err := connect(t, Use{SecretQuery: "api_key=hunter2-query"}, "--token-url", url+"/token")
	require.NoError(t, err)
	resp, err := api.Client.Get(url)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, "/file[]", string(body))
}

func TestARequestThatDrawsA401GoesOnceMoreUnderANewToken(t *testing.T) {
	setClient(t)
	var granted, calls, dead atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.URL.Path == "/token" {
			fmt.Fprintf(w, `{"access_token":"%d"}`, granted.Add(1))
			return
		}
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "x", string(body))
		if token, _ := strconv.ParseInt(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), 10, 64); token <= dead.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	api, err := connect(t, Use{}, "--token-url", url+"/token", "--rate", "5000")
	require.NoError(t, err)
	for _, step := range []struct{ dead, status, calls int64 }{{0, 200, 1}, {1, 200, 2}, {2, 200, 2}, {99, 401, 2}} {
		dead.Store(step.dead)
		resp, err := api.Client.Post(url, "text/plain", strings.NewReader("x"))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, step, struct{ dead, status, calls int64 }{step.dead, int64(resp.StatusCode), calls.Swap(0)})
	}
}

func TestTheAccountIsTheClientAndNotItsSecret(t *testing.T) {
	setClient(t)
	t.Setenv("TEST_ISSUER", "a")
	flags := Flags{TokenURL: "https://auth.test", tokenHeaders: []string{"X-Issuer: ${TEST_ISSUER}"}}
	account := flags.Account()
	t.Setenv(credentials.ClientSecretVariable, "renewed")
	assert.Equal(t, account, flags.Account())
	for _, variable := range []string{"TEST_ISSUER", credentials.ClientIDVariable} {
		t.Setenv(variable, "other")
		assert.NotEqual(t, account, flags.Account())
		account = flags.Account()
	}
}
