package proxy

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWebPageCannotUseTheProxy(t *testing.T) {
	const browser = "Mozilla/5.0 (X11; Linux x86_64)"
	for name, c := range map[string]struct {
		headers         []string
		remote, allowed bool
	}{
		"a program":               {allowed: true},
		"localhost":               {headers: []string{"Host", "LocalHost:9"}, allowed: true},
		"IPv6":                    {headers: []string{"Host", "[::1]:8080"}, allowed: true},
		"an allowed name":         {headers: []string{"Host", "pacer.test:8080"}, allowed: true},
		"the machine's address":   {headers: []string{"Host", "192.0.2.7"}, remote: true, allowed: true},
		"the address bar":         {headers: []string{"Sec-Fetch-Site", "none", "User-Agent", browser, "Accept-Language", "en"}, allowed: true},
		"PowerShell":              {headers: []string{"User-Agent", browser}, allowed: true},
		"a redirect followed":     {headers: []string{"Referer", "http://127.0.0.1:8080/old"}, allowed: true},
		"a rebound name":          {headers: []string{"Host", "page.test:8080", "Sec-Fetch-Site", "same-origin"}},
		"a rebound name, remote":  {headers: []string{"Host", "page.test:8080"}, remote: true},
		"a name like localhost":   {headers: []string{"Host", "localhost.page.test"}},
		"the unspecified address": {headers: []string{"Host", "0.0.0.0:8080"}},
		"another site":            {headers: []string{"Sec-Fetch-Site", "cross-site"}},
		"another port":            {headers: []string{"Sec-Fetch-Site", "same-site"}},
		"an old browser":          {headers: []string{"Origin", "http://page.test"}},
		"a sandboxed frame":       {headers: []string{"Origin", "null"}},
		"an image":                {headers: []string{"Referer", "http://page.test/"}},
		"an image, no Referer":    {headers: []string{"User-Agent", browser, "Accept-Language", "en"}},
	} {
		setup{guard: Guard{Remote: c.remote, Names: []string{"Pacer.test"}}}.run(t, func(t *testing.T, r *rig) {
			for _, method := range []string{http.MethodGet, http.MethodOptions, http.MethodPost} {
				got := r.do(r.request(method, "/", nil, c.headers...))
				if c.allowed {
					assert.Equal(t, http.StatusOK, got.status, name)
				} else {
					assert.Equal(t, []any{http.StatusForbidden, "not_sent"}, []any{got.status, got.outcome}, name)
					assert.Empty(t, r.seen(), name)
				}
			}
		})
	}
}

func TestCallsThatAreNotForTheAPIAreNotForwarded(t *testing.T) {
	setup{to: "http://api.test/v1"}.run(t, func(t *testing.T, r *rig) {
		for start, want := range map[string]int{
			"GET http://other.test/ HTTP/1.1":                        http.StatusForbidden,
			"GET http://127.0.0.1:9/ HTTP/1.1":                       http.StatusBadRequest,
			"CONNECT 127.0.0.1:9 HTTP/1.1":                           http.StatusBadRequest,
			"TRACE / HTTP/1.1":                                       http.StatusMethodNotAllowed,
			"GET /../admin HTTP/1.1":                                 http.StatusBadRequest,
			"GET /a/%2e%2e%2f%2e%2e/admin HTTP/1.1":                  http.StatusBadRequest,
			"GET / HTTP/1.1\r\nEvenpace-Priority: high":              http.StatusBadRequest,
			"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nz": http.StatusBadRequest,
		} {
			conn, err := r.front.dial(t.Context(), "", "")
			require.NoError(t, err)
			line, rest, _ := strings.Cut(start+"\r\n", "\r\n")
			fmt.Fprintf(conn, "%s\r\nHost: 127.0.0.1\r\n%s\r\n", line, rest)
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err, start)
			assert.Equal(t, []any{want, "not_sent"}, []any{resp.StatusCode, resp.Header.Get(outcomeHeader)}, start)
			require.NoError(t, errors.Join(resp.Body.Close(), conn.Close()))
		}
		assert.Empty(t, r.seen())
	})
}
