package dialect

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func noProvider(http.Header, time.Time) []limit.Reading { return nil }

func TestEachGeneralDialectStatesTheSameQuota(t *testing.T) {
	for _, header := range []http.Header{
		{"X-Ratelimit-Limit": {"100"}, "X-Ratelimit-Remaining": {"40"}, "X-Ratelimit-Reset": {"30"}},
		{"Ratelimit-Limit": {"100, 100;w=60"}, "Ratelimit-Remaining": {"40"}, "Ratelimit-Reset": {"30"}},
		{"Ratelimit": {"limit=100, remaining=40, reset=30"}},
		{"Ratelimit": {`"main";r=40;t=30`}, "Ratelimit-Policy": {`"main";q=100;w=60`}},
	} {
		require.True(t, MentionsLimit(header))
		readings := Read(header, noon, nil, noProvider)
		require.Len(t, readings, 1, header)
		got := readings[0]
		require.Equal(t, []float64{100, 40, 30}, []float64{got.Limit, got.Remaining, float64(got.Reset)}, header)
	}
}

func TestAQuotaThatCannotBeBelievedIsIgnored(t *testing.T) {
	for name, header := range map[string]http.Header{
		"from a cache":        {"Ratelimit": {"limit=100, remaining=40, reset=30"}, "Age": {"5"}},
		"more left than all":  {"Ratelimit": {"limit=100, remaining=101, reset=30"}},
		"negative":            {"Ratelimit": {"limit=100, remaining=-1, reset=30"}},
		"absurdly large":      {"Ratelimit": {"limit=100000000000, remaining=1, reset=30"}},
		"in an unknown unit":  {"Ratelimit": {`"main";r=40;t=30`}, "Ratelimit-Policy": {`"main";q=100;qu="cats"`}},
		"malformed":           {"Ratelimit": {`"main;r=@`}},
		"with no size or end": {"X-Ratelimit-Remaining": {"40"}},
	} {
		require.Empty(t, Read(header, noon, nil, noProvider), name)
	}
}
