package testserver_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

const someKey = "0b0e7a52-6b1c-4c0e-9d55-3f6f0a1c2d3e"

// call takes headers as "Name: value".
func call(server http.Handler, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer key")
	req.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	recorder := httptest.NewRecorder()
	server.ServeHTTP(recorder, req)
	return recorder
}

func offer(server http.Handler, perSecond, seconds int) {
	req := httptest.NewRequest(http.MethodGet, "/v2/issuers/a/users", nil)
	started := time.Now()
	for n := range perSecond * seconds {
		time.Sleep(time.Until(started.Add(time.Duration(n) * time.Second / time.Duration(perSecond))))
		server.ServeHTTP(httptest.NewRecorder(), req)
	}
	time.Sleep(time.Until(started.Add(time.Duration(seconds) * time.Second)))
}

func TestKardsWorkedExample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{Start: 400}, testserver.Options{NoLedger: true})
		offer(server, 400, 5)
		require.Zero(t, server.Stats().Refused)
		offer(server, 1200, 24)

		before, after := server.History()[4], server.History()[5:]
		assert.InDelta(t, 420, before.Allowed, 1)
		assert.InDelta(t, 420, after[0].Allowed, 1)
		assert.Positive(t, after[0].Refused)
		assert.InDelta(t, 690, after[10].Allowed, 10)
		assert.InDelta(t, 1200-690, after[10].Refused, 10)
		assert.Positive(t, after[20].Refused)
		assert.InDelta(t, 1200, after[22].Allowed, 40)
		assert.Zero(t, after[22].Refused+after[23].Refused)
	})
}

func TestKardsRefusalAndIssuers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{})
		for range 400 {
			require.Equal(t, 200, call(server, "POST", "/v2/issuers/a/users", "{}", "Idempotency-Key: "+someKey).Code)
		}
		refused := call(server, "POST", "/v2/issuers/a/users", "{}")
		assert.Equal(t, 429, refused.Code)
		assert.Equal(t, "1", refused.Header().Get("Retry-After"))
		assert.JSONEq(t, `{"errors":[{"status":"429","title":"Too Many Requests",
			"detail":"Too many requests for this issuer; retry after the Retry-After header"}]}`, refused.Body.String())
		assert.Len(t, server.Ledger(), 400, "Kard ignores keys")
		assert.Equal(t, 200, call(server, "POST", "/v2/issuers/b/users", "{}").Code)
	})
}

func TestNoryosTableOfCosts(t *testing.T) {
	for _, row := range []struct {
		method, path, body, header string
		status                     int
		remaining                  string
	}{
		{"POST", "/items", "{}", "", 200, "58"},
		{"GET", "/items", "", "", 200, "58"},
		{"GET", "/missing", "", "", 404, "58"},
		{"POST", "/items", `{"invalid":true}`, "", 400, "58"},
		{"POST", "/items", "{}", "Authorization: ", 401, "59"},
		{"POST", "/items", "{", "", 400, "59"},
		{"POST", "/items", "{}", "Idempotency-Key: not a UUID", 400, "59"},
		{"POST", "/items", strings.Repeat(" ", 2<<20), "", 413, "59"},
		{"POST", "/items", "{}", "Content-Type: text/plain", 415, "59"},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{})
			first := call(server, row.method, row.path, row.body, row.header)
			assert.Equal(t, row.status, first.Code)
			assert.Equal(t, row.method == "POST" && row.status == 200, first.Header().Get("Noryo-RateLimit-Limit") == "60")
			assert.Equal(t, row.remaining, call(server, "POST", "/items", "{}").Header().Get("Noryo-RateLimit-Remaining"), "after a %d", row.status)
		})
	}
}

func TestNoryoRefusesAndReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{})
		write := func(body string) *httptest.ResponseRecorder {
			return call(server, "POST", "/items", body, "Idempotency-Key: "+someKey)
		}
		for range 60 {
			call(server, "GET", "/items", "")
		}
		refused := write("{}")
		assert.Equal(t, 429, refused.Code)
		assert.Equal(t, "application/problem+json", refused.Header().Get("Content-Type"))
		assert.Equal(t, "1", refused.Header().Get("Retry-After"))
		assert.Equal(t, "0", refused.Header().Get("Noryo-RateLimit-Remaining"))
		assert.Contains(t, refused.Body.String(), `"code":"rate_limited"`)

		time.Sleep(time.Second)
		assert.Equal(t, write("{}").Body.String(), write("{}").Body.String())
		assert.Equal(t, 409, write(`{"other":1}`).Code)
		assert.Equal(t, testserver.Stats{Requests: 64, Refused: 1, Applied: 1, Replayed: 1}, server.Stats())
	})
}

func TestAnEarlyRetryIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := testserver.NewNoryo(testserver.Bucket{Capacity: 1, PerSecond: 5}, testserver.Options{})
		call(server, "GET", "/items", "")
		call(server, "POST", "/items", "{}")
		time.Sleep(999 * time.Millisecond)
		call(server, "POST", "/items", "{}")
		assert.Equal(t, 1, server.Stats().Early)
	})
}

func TestALostReplyIsStillApplied(t *testing.T) {
	server := testserver.NewKard(testserver.KardLimits{}, testserver.Options{Faults: testserver.Faults{LoseReply: 1}})
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { call(server, "POST", "/items", "{}") })
	assert.Len(t, server.Ledger(), 1)
}
