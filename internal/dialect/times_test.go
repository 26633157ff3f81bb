package dialect

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/limit"
)

// noon is 1,767,268,800 in Unix seconds.
var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestANumberIsAPlainDecimal(t *testing.T) {
	value, ok := Number(" 1.5 ")
	require.True(t, ok)
	require.Equal(t, 1.5, value)
	for _, text := range []string{"", ".", "1.2.3", "-1", "+1", "1e3", "1E3", "1_000", "0x10", "Inf", "NaN", "1 2"} {
		_, ok := Number(text)
		require.False(t, ok, text)
	}
}

func TestRetryAfterIsTheLongestWaitByTheServersClock(t *testing.T) {
	const date = "Thu, 01 Jan 2026 11:00:30 GMT"
	for want, header := range map[time.Duration]http.Header{
		5 * time.Second:  {"Retry-After": {"2", "5", "soon"}},
		30 * time.Second: {"Retry-After": {date}, "Date": {"Thu, 01 Jan 2026 11:00:00 GMT"}},
		0:                {"Retry-After": {date}},
		forever:          {"Retry-After": {"99999999999999999999"}},
	} {
		wait, stated := RetryAfter(header, noon)
		require.True(t, stated, header)
		require.Equal(t, want, wait)
	}
	_, stated := RetryAfter(http.Header{"Retry-After": {"soon"}}, noon)
	require.False(t, stated)
}

func TestEachFormOfReset(t *testing.T) {
	for text, want := range map[string]limit.Seconds{
		"30": 30, "1767268830": 30, "1767268830500": 30.5, "1m30s": 90, "2026-01-01T12:00:30Z": 30,
		"2026-01-01T12:01Z": 120, // the end of that minute
		"1767268790":        0,   // a slow answer
	} {
		var reading limit.Reading
		require.True(t, setReset(&reading, text, noon), text)
		require.Equal(t, want, reading.Reset, text)
	}
	for _, text := range []string{"soon", "-5s", "1767260000"} {
		require.False(t, setReset(&limit.Reading{}, text, noon), text)
	}
}
