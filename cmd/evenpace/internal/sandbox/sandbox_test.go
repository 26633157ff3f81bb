package sandbox

import (
	"math"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestTheLedgerLeavesOutTheQuery(t *testing.T) {
	page := httptest.NewRecorder()
	writeLedger(page, []testserver.Write{{Method: "POST", URI: "/pay?api_key=s3cret", Key: "k", Body: `{"id":"7"}`}})
	require.JSONEq(t, `{"method":"POST","path":"/pay","key":"k","body":"{\"id\":\"7\"}","id":"7"}`, page.Body.String())
}

func TestOptionsOutOfRangeAreRefused(t *testing.T) {
	for _, options := range []Options{
		{Profile: "other"}, {Profile: "kard", Latency: -1}, {Profile: "kard", LoseReplies: 5}, {Profile: "kard", LoseReplies: math.NaN()},
	} {
		_, err := options.imitation()
		require.Error(t, err, "%+v", options)
	}
}
