package client_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
)

func TestRedirects(t *testing.T) {
	virtually(t, "are left to CheckRedirect", func(t *testing.T) {
		hc, server := scripted(t, nil, answer(302, "moved", "Location: /elsewhere"))
		hc.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		assert.Equal(t, reply{status: 302, body: "moved"}, send(hc, post))
		assert.Len(t, server.seen(), 1)
	})
	virtually(t, "keep the key", func(t *testing.T) {
		hc, server := scripted(t, nil, answer(307, "", "Location: /a"), answer(308, "", "Location: /b"), ok)
		assert.Equal(t, succeeded, send(hc, post))
		seen := server.seen()
		assert.Equal(t, arrival{seen[2].at, "/b", seen[0].key, payment}, seen[2])
	})
	virtually(t, "do not make an applied write look unsent, or let it be repeated", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithMaxAttempts(1)), answer(303, "", "Location: /receipt"), unreachable, ok)
		assert.ErrorIs(t, send(hc, post).err, retry.ErrUnknown)
		assert.ErrorIs(t, send(hc, post).err, retry.ErrUnknown)
		assert.Len(t, server.seen(), 2)
	})
	virtually(t, "come to an end", func(t *testing.T) {
		hc, _ := scripted(t, nil, answer(302, "", "Location: /again"))
		assert.ErrorContains(t, send(hc, get).err, "10 redirects")
	})
}

func TestAWriteThatIsRedirectedToALoginPage(t *testing.T) {
	for _, status := range []int{301, 302} {
		toLogin := answer(status, "", "Location: /login")
		virtually(t, fmt.Sprint(status, " is unknown, and is not repeated"), func(t *testing.T) {
			hc, server := scripted(t, nil, toLogin, ok)
			for range 2 {
				failure := unknownOf(t, send(hc, post).err)
				assert.Equal(t, server.seen()[0].key, failure.Key)
			}
			assert.Len(t, server.seen(), 1)
		})
		virtually(t, fmt.Sprint(status, " under the user's own http.Client"), func(t *testing.T) {
			paced, err := client.NewTransport(&script{steps: []step{toLogin, ok}})
			require.NoError(t, err)
			assert.ErrorIs(t, resultOf(&http.Client{Transport: paced}, request(t.Context(), post, itemsURL)), retry.ErrUnknown)
		})
		virtually(t, fmt.Sprint(status, " is followed if the user's policy says so"), func(t *testing.T) {
			follow := func(*http.Request, []*http.Request) error { return nil }
			hc, err := client.Wrap(&http.Client{Transport: &script{steps: []step{toLogin, ok}}, CheckRedirect: follow})
			require.NoError(t, err)
			assert.NoError(t, resultOf(hc, request(t.Context(), post, itemsURL)))
		})
	}
	virtually(t, "a 303 is followed", func(t *testing.T) {
		hc, _ := scripted(t, nil, answer(303, "", "Location: /receipt"), ok)
		assert.NoError(t, resultOf(hc, request(t.Context(), post, itemsURL)))
	})
}

func TestARedirectToAnotherOrigin(t *testing.T) {
	download := http.Header{"Accept": {"*/*"}, "Range": {"bytes=5-"}}
	for location, trusted := range map[string]bool{
		"/next": true, "http://API.test:80/": true, "https://api.test/": true,
		"http://files.test/": false, "http://files.api.test/": false, "http://api.test:8080/": false,
	} {
		virtually(t, "read "+location, func(t *testing.T) {
			var arrived http.Header
			hc, _ := scripted(t, nil, answer(302, "", "Location: "+location), func(req *http.Request) (*http.Response, error) {
				arrived = req.Header
				return ok(req)
			})
			req := request(t.Context(), get, itemsURL+"?token=secret")
			req.Header = download.Clone()
			req.Header.Set("X-Acme", "secret")
			req.Header.Set("Authorization", "secret")
			require.Equal(t, succeeded, do(hc, req))
			if trusted {
				assert.Equal(t, "secret", arrived.Get("X-Acme"))
			} else {
				assert.Equal(t, download, arrived)
			}
		})
		virtually(t, "write "+location, func(t *testing.T) {
			hc, server := scripted(t, nil, answer(307, "", "Location: "+location), ok)
			if got := send(hc, post); trusted {
				assert.Equal(t, succeeded, got)
			} else {
				assert.ErrorIs(t, got.err, retry.ErrNotSent)
				assert.Len(t, server.seen(), 1)
			}
		})
	}
}
