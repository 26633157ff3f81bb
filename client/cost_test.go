package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestAGivenCost(t *testing.T) {
	virtually(t, "it is waited for, and the snapshot shows its unit", func(t *testing.T) {
		var monitor client.Monitor
		tokens := answer(200, "ok", "X-RateLimit-Limit-Tokens: 30000", "X-RateLimit-Remaining-Tokens: 5000", "X-RateLimit-Reset-Tokens: 50s")
		hc, server := scripted(t, with(client.WithMonitor(&monitor)), tokens)
		send(hc, post)

		var quotas []throttle.QuotaState
		for _, scope := range monitor.Snapshot().Scopes {
			quotas = append(quotas, scope.Quotas...)
		}
		require.Len(t, quotas, 1)
		assert.Equal(t, "tokens", quotas[0].Unit)
		assert.InDelta(t, 5000, quotas[0].Remaining, 100)

		do(hc, request(throttle.WithCost(t.Context(), 15_000), post, "http://api.test/items"))
		assert.InDelta(t, 21.5, time.Since(server.started).Seconds(), 1, "10,000 more and a small reserve, at 500 a second")
	})
}
