package idempotency_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// The output is pinned: a job rerun under a later release must derive the same keys.
func ExampleKey() {
	fmt.Println(idempotency.Key("payouts-2026-12", "row-17"))
	// Output: 160a92cd-5df8-5a75-b998-4c614f15526d
}

func TestKeyKeepsJobAndItemApart(t *testing.T) {
	assert.NotEqual(t, idempotency.Key("ab", "c"), idempotency.Key("a", "bc"))
}

func arriving(t *testing.T, header string, req *http.Request) (arrived http.Header) {
	base := testserver.Direct{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived = r.Header })}
	before := req.Header.Clone()
	resp, err := (&idempotency.Transport{Base: base, KeyHeader: header}).RoundTrip(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, before, req.Header, "the caller's request")
	return arrived
}

func TestOnlyPostAndPatchGetAKey(t *testing.T) {
	seen := map[string]bool{}
	for _, method := range []string{"POST", "POST", "PATCH"} {
		key := arriving(t, "", httptest.NewRequest(method, "/", nil)).Get("Idempotency-Key")
		assert.NoError(t, uuid.Validate(key))
		seen[key] = true
	}
	assert.Len(t, seen, 3)
	for _, method := range []string{"GET", "HEAD", "PUT", "DELETE"} {
		assert.Empty(t, arriving(t, "", httptest.NewRequest(method, "/", nil)), method)
	}
}

func TestTheCallersKeyWins(t *testing.T) {
	req := httptest.NewRequestWithContext(idempotency.WithKey(context.Background(), "from the context"), http.MethodPost, "/", nil)
	assert.Equal(t, http.Header{"X-Request-Id": {"from the context"}}, arriving(t, "X-Request-Id", req))
	req.Header["x-request-id"] = []string{"from the header"}
	assert.Equal(t, http.Header{"X-Request-Id": {"from the header"}}, arriving(t, "X-Request-Id", req))
}
