package client_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

// lineUp queues one call for each letter, in order, and returns the order in
// which they were sent. U is urgent and B is background.
func lineUp(t *testing.T, letters string) (sent string) {
	hc, server := scripted(t, with(client.WithRate(1, 1)), ok)
	send(hc, get)
	var calls sync.WaitGroup
	for _, letter := range letters {
		ctx := throttle.WithPriority(t.Context(), map[rune]throttle.Priority{'U': throttle.Urgent, 'B': throttle.Background}[letter])
		calls.Go(func() { do(hc, request(ctx, get, fmt.Sprintf("http://api.test/%c", letter))) })
		synctest.Wait()
	}
	calls.Wait()
	for _, arrived := range server.seen()[1:] {
		sent += arrived.path[1:]
	}
	return sent
}

func TestQueue(t *testing.T) {
	virtually(t, "waiters go in order", func(t *testing.T) {
		assert.Equal(t, "abcdefgh", lineUp(t, "abcdefgh"))
	})
	virtually(t, "urgent calls go first and background calls last", func(t *testing.T) {
		assert.Equal(t, "UabBB", lineUp(t, "BBabU"))
	})
	virtually(t, "background work is not starved", func(t *testing.T) {
		nine := strings.Repeat("U", 9)
		assert.Equal(t, nine+"B"+nine+"BUU", lineUp(t, "BB"+nine+nine+"UU"))
	})

	virtually(t, "a cancelled waiter leaves at once and costs nothing", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithRate(0.1, 1)), ok)
		send(hc, post)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := do(hc, request(ctx, post, itemsURL)).err
		assert.Equal(t, time.Second, time.Since(server.started))
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, retry.ErrNotSent)
		send(hc, post)
		assert.InDelta(t, 10, server.seen()[1].at.Seconds(), 0.01)
	})

	virtually(t, "requests in flight are capped", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithMaxInFlight(3)), after(time.Second, ok))
		together(9, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
		for i, arrived := range server.seen() {
			assert.Equal(t, i/3, int(arrived.at.Seconds()))
		}
	})

	virtually(t, "an open body holds its place", func(t *testing.T) {
		hc, server := scripted(t, with(client.WithMaxInFlight(1)), ok)
		resp, err := hc.Get(itemsURL)
		assert.NoError(t, err)
		time.AfterFunc(time.Minute, func() { _ = resp.Body.Close() })
		send(hc, get)
		assert.Equal(t, time.Minute, server.seen()[1].at)
	})
}

func TestScopes(t *testing.T) {
	type call struct{ url, token string }
	byTenant := client.WithScope(func(req *http.Request) string { return req.URL.Query().Get("tenant") })
	for name, row := range map[string]struct {
		option        client.Option
		first, second call
		shared        bool
	}{
		"one host":          {nil, call{itemsURL, "a"}, call{"http://API.test/other", "b"}, true},
		"two hosts":         {nil, call{itemsURL, "a"}, call{"http://other.test/items", "a"}, false},
		"a rotated token":   {client.Kard(), call{"http://k.test/v2/issuers/a/x", "old"}, call{"http://k.test/v2/issuers/a/y", "new"}, true},
		"an issuer's other": {client.Kard(), call{"http://k.test/v2/issuers/a/x", "a"}, call{"http://k.test/v2/files", "a"}, true},
		"two issuers":       {client.Kard(), call{"http://k.test/v2/issuers/a/x", "a"}, call{"http://k.test/v2/issuers/b/x", "b"}, false},
		"one Noryo key":     {client.Noryo(), call{itemsURL, "a"}, call{itemsURL + "/1", "a"}, true},
		"two Noryo keys":    {client.Noryo(), call{itemsURL, "a"}, call{itemsURL, "b"}, false},
		"one name":          {byTenant, call{itemsURL + "?tenant=a", ""}, call{"http://other.test/?tenant=a", ""}, true},
		"two names":         {byTenant, call{itemsURL + "?tenant=a", ""}, call{itemsURL + "?tenant=b", ""}, false},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, with(row.option, client.WithMaxRate(1)), ok)
			for _, c := range []call{row.first, row.second} {
				req := request(t.Context(), get, c.url)
				req.Header.Set("Authorization", "Bearer "+c.token)
				do(hc, req)
			}
			assert.Equal(t, row.shared, server.seen()[1].at > 0)
		})
	}

	virtually(t, "idle scopes are evicted, but not one that holds a pause", func(t *testing.T) {
		var monitor client.Monitor
		hc, _ := scripted(t, with(client.WithMonitor(&monitor), client.WithoutRetries()), refusal("800"), ok)
		for n := range 30 {
			do(hc, request(t.Context(), get, fmt.Sprintf("http://host%d.test/", n)))
		}
		time.Sleep(11 * time.Minute)
		for range 15 {
			send(hc, get)
		}
		var hosts []string
		for _, scope := range monitor.Snapshot().Scopes {
			hosts = append(hosts, scope.Host)
		}
		assert.Equal(t, []string{"api.test", "host0.test"}, hosts)
	})

	virtually(t, "their number is bounded", func(t *testing.T) {
		var monitor client.Monitor
		hc, _ := scripted(t, with(client.WithMonitor(&monitor)), ok)
		for n := range 11_000 {
			do(hc, request(t.Context(), get, fmt.Sprintf("http://host%d.test/", n)))
		}
		assert.Len(t, monitor.Snapshot().Scopes, 10_000)
	})
}
