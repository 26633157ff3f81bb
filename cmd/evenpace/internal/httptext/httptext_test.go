package httptext

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func asTyped(text string) (string, error) { return text, nil }

func TestHeadersAreReadAsTyped(t *testing.T) {
	header, err := ExpandHeaders([]string{" x-tag :a:b ", "X-Tag: c\td"}, asTyped)
	require.NoError(t, err)
	require.Equal(t, http.Header{"X-Tag": {"a:b", "c\td"}}, header)
}

func TestABadHeaderIsNumberedAndNotQuoted(t *testing.T) {
	for _, text := range []string{"Bearer s3cret", "Bearer s3cret: x", ": s3cret", "A: s3cret\r\nB: c", "A: s3cret\x7f"} {
		_, err := ExpandHeaders([]string{"Accept: */*", text}, asTyped)
		require.ErrorContains(t, err, "number 2", "%q", text)
		require.NotContains(t, err.Error(), "s3cret")
	}
}

func TestAnExpandedValueCannotAddAHeader(t *testing.T) {
	_, err := ExpandHeaders([]string{"A: b"}, func(string) (string, error) { return "b\nC: d", nil })
	require.ErrorIs(t, err, ErrControl)
}

func TestAURLNeedsHTTPAndAHost(t *testing.T) {
	parsed, err := ParseURL("https://api.example.com/v1")
	require.NoError(t, err)
	require.Equal(t, "api.example.com", parsed.Host)
	for _, text := range []string{"api.example.com/s3cret", "ftp://example.com/s3cret", "http://:80/s3cret", "http://example.com/%zs3cret"} {
		_, err := ParseURL(text)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
