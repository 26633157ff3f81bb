package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/credentials"
)

// throughProxy returns a status and a body. It takes headers as pairs of a name and a value.
func throughProxy(t *testing.T, url string, headers ...string) string {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return fmt.Sprint(resp.StatusCode, " ", string(body))
}

func TestTheProxyAddsCredentialsAndReportsOnItself(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Content-Type", "application/json"); r.URL.Path == "/token" {
			fmt.Fprint(w, `{"access_token":"hunter2-token"}`)
			return
		}
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Authorization"), " ", r.Header.Get("X-Team"))
	}))
	defer api.Close()
	t.Setenv(credentials.ClientIDVariable, "id")
	t.Setenv(credentials.ClientSecretVariable, "hunter2-client")
	t.Setenv("TEST_KEY", "hunter2-query")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var printed transcript
	exited := make(chan int, 1)
	go func() {
		exited <- execute(ctx, []string{
			"proxy", "--to", api.URL + "/v1?key=${TEST_KEY}", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0",
			"--token-url", api.URL + "/token", "-H", "X-Team: ops", "--rate", "6000/m",
		}, nil, &printed, &printed)
	}()
	greeting := regexp.MustCompile(`(?s)Listening on (\S+),.* on (\S+)\.`)
	require.Eventually(t, func() bool { return greeting.MatchString(printed.String()) }, time.Minute, time.Millisecond)
	addresses := greeting.FindStringSubmatch(printed.String())
	proxy, admin := addresses[1], addresses[2]

	assert.Equal(t, "200 /v1/metrics?a=1&key=hunter2-query Bearer hunter2-token ops", throughProxy(t, proxy+"/metrics?a=1"))
	assert.Contains(t, throughProxy(t, proxy, "Authorization", "Bearer hunter2-own"), " Bearer hunter2-own ")
	for _, url := range []string{proxy, admin + "/snapshot"} {
		assert.Regexp(t, "^403", throughProxy(t, url, "Sec-Fetch-Site", "cross-site"))
	}

	assert.Equal(t, "200 ok\n", throughProxy(t, admin+"/healthz"))
	snapshot, metrics := throughProxy(t, admin+"/snapshot"), throughProxy(t, admin+"/metrics")
	assert.Contains(t, snapshot, `"turned_away":1,"sent":2,"refused":0`)
	assert.Contains(t, snapshot, `"rate":100,"limit":100,"others":0,"balance":null`)
	assert.Regexp(t, `\nevenpace_attempts_total\{.*\} 2\n`, metrics)
	assert.Contains(t, metrics, "\nevenpace_proxy_turned_away_total 1\n")

	stop()
	assert.Equal(t, exitDone, <-exited)
	assert.NotContains(t, printed.String()+snapshot+metrics, "hunter2")
}

func TestBadCallsOfTheProxyServeNothing(t *testing.T) {
	const to = "--to=http://127.0.0.1:1 "
	// If a call were taken as good, the proxy would stop at once.
	ended, stop := context.WithCancel(t.Context())
	stop()
	for args, want := range map[string]string{
		"":                                         "--to is required",
		"--to=api.test":                            "--to: not a valid URL",
		"--to=http://me:hunter2@127.0.0.1:1":       "in an Authorization header",
		to + "--listen=localhost:":                 "host:port",
		to + "--to=http://127.0.0.1:2":             "more than once",
		to + "--max-queue=0":                       "at least 1",
		to + "--rate=fast":                         "--rate must be",
		to + "-H Idempotency-Key:1":                "every write would have one key",
		to + "-H hunter2":                          "'Name: value'",
		to + "-H X-Key:hunter2 --listen=0.0.0.0:0": "--allow-remote-credentials",
	} {
		var printed transcript
		assert.Equal(t, exitBadCall, execute(ended, strings.Fields("proxy --listen=127.0.0.1:0 "+args), nil, &printed, &printed), args)
		assert.Contains(t, printed.String(), want)
		assert.NotContains(t, printed.String(), "hunter2")
	}
}
