package main

import (
	"encoding/base64"
	"fmt"
	"log"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/credentials"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// issuer grants tokens for an hour, accepts only those still good, and echoes what it is sent.
type issuer struct{ granted, revokedBefore atomic.Int64 }

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path == "/token" {
		if _, password, _ := r.BasicAuth(); password != "hunter2-right" {
			http.Error(w, "bad secret "+password+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		i.granted.Add(1)
		fmt.Fprintf(w, `{"access_token":"hunter2-%d","expires_in":3600}`, time.Now().Unix())
		return
	}
	var issued int64
	_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer hunter2-%d", &issued)
	if time.Since(time.Unix(issued, 0)) > time.Hour || issued < i.revokedBefore.Load() {
		w.WriteHeader(http.StatusUnauthorized)
	}
	fmt.Fprintf(w, "%q", r.Header.Get("Authorization")+" "+r.URL.RawQuery)
}

func TestTokensAreRenewedDuringALongJob(t *testing.T) {
	t.Setenv(credentials.ClientIDVariable, "id")
	t.Setenv(credentials.ClientSecretVariable, "hunter2-right")
	synctest.Test(t, func(t *testing.T) {
		server := &issuer{}
		base, err := credentials.Add(testserver.Direct{Handler: server}, credentials.Config{TokenURL: "https://api.test/token"})
		require.NoError(t, err)
		hc, err := client.Wrap(&http.Client{Transport: base}, client.WithRate(1.0/600, 1))
		require.NoError(t, err)
		job, err := batch.Open(hc, batch.Config{URL: "https://api.test/pay"})
		require.NoError(t, err)
		defer job.Close()

		// The queue is longer than a token's life, and one token is revoked early.
		time.AfterFunc(85*time.Minute, func() { server.revokedBefore.Store(time.Now().Unix()) })
		statuses := map[int]int{}
		for result, err := range job.Run(t.Context(), func(yield func(batch.Item, error) bool) {
			for i := 0; i < 20 && yield(batch.Item{}, nil); i++ {
			}
		}) {
			require.NoError(t, err)
			statuses[result.Status]++
		}
		assert.Equal(t, map[int]int{200: 20}, statuses)
		assert.EqualValues(t, 4, server.granted.Load())
	})
}

func TestCredentialsAreNeverPrintedOrStored(t *testing.T) {
	s := newSite(t, &issuer{})
	s.write(numberedRows(40))
	flags := []string{"--token-url", s.url + "/token", "--url", s.url + "/pay?api_key=${TEST_KEY}"}
	t.Setenv(credentials.ClientIDVariable, "id")
	t.Setenv(credentials.ClientSecretVariable, "hunter2-wrong")
	t.Setenv("TEST_KEY", "hunter2-first")
	printed := s.run(exitUnfinished, flags...)
	assert.Contains(t, printed, "no OAuth2 token: the endpoint answered 401")
	assert.Contains(t, printed, "Check the URL, the credentials and the server.")
	assert.Equal(t, map[batch.Outcome]int{batch.NotSent: 40}, s.outcomes())
	printed += s.read(s.out)

	t.Setenv(credentials.ClientSecretVariable, "hunter2-right")
	printed += s.run(exitUnfinished, append(flags, "--limit", "5")...)
	t.Setenv("TEST_KEY", "hunter2-rotated")
	printed += s.run(exitDone, append(flags, "--allow", "account")...)
	assert.Contains(t, s.read(s.out), `"body":"Bearer *** api_key=***"`)
	assert.NotContains(t, printed+s.read(s.out), "hunter2")
	journal := s.read(s.out + ".journal")
	assert.NotRegexp(t, "hunter2|"+base64.StdEncoding.EncodeToString([]byte(`"Bearer hunter2`)), journal)
}

func TestASecretIsMaskedUnderAnyName(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"message":"%s %s %s"}`, strings.ReplaceAll(r.Header.Get("X-Client"), "=", `\u003d`), r.URL.Path, r.Header.Get("X-Version"))
	}))
	s.write("{}")
	t.Setenv("SHOP", "hunter2/header==")
	t.Setenv("BOT_TOKEN", "hunter2-path")
	t.Setenv("API_VERSION", "v2")
	report := s.beside("report.csv", "")
	printed := s.run(exitUnfinished, "--url", s.url+"/${BOT_TOKEN}", "-H", "X-Client: ${SHOP}", "-H", "X-Version: ${API_VERSION}", "--report", report)
	assert.JSONEq(t, `{"message":"*** /*** v2"}`, string(s.results()[0].Body))
	assert.NotContains(t, printed+s.read(report), "hunter2")
}

func TestAnEchoOutOfTurnIsNotLogged(t *testing.T) {
	var logged transcript
	log.SetOutput(&logged)
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n", r.Header.Get("X-Api-Key"))
		}
	}))
	s.write(numberedRows(3))
	assert.NotContains(t, s.run(exitDone, "-H", "X-Api-Key: hunter2-key", "--rate", "20")+logged.String(), "hunter2")
}
