package secret

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScrubMasksOnlyCredentials(t *testing.T) {
	req := httptest.NewRequest(http.MethodPost, "/?api_key=query%2Bsecret&customer=customer-1", nil)
	req.Header.Set("Authorization", "Bearer header-secret")
	req.Header.Set("Idempotency-Key", "0123456789")
	assert.Equal(t, "Bearer *** *** *** customer-1 0123456789",
		string(Scrub([]byte("Bearer header-secret query+secret query%2Bsecret customer-1 0123456789"), req)))
}

func TestWithoutURL(t *testing.T) {
	cause := fmt.Errorf("reading: %w", io.EOF)
	assert.Equal(t, cause, WithoutURL(&url.Error{Op: "Post", URL: "https://host/?token=secret", Err: cause}))
}

func TestScrubMasksEachPartOfACredential(t *testing.T) {
	for _, c := range []struct{ name, value, echoed string }{
		{"Cookie", "session=the-secret; theme=dark", "the-secret"},
		{"Cookie", `theme=dark;session="the=secret=="`, "the=secret=="},
		{"Authorization", `Token token="the-secret", realm="a"`, "the-secret"},
		{"Authorization", "Basic dXNlcjp0aGUtc2VjcmV0", "the-secret"},
		{"Authorization", "Basic dXNlcjp0aGUtc2VjcmV0", "dXNlcjp0aGUtc2VjcmV0"},
	} {
		req := httptest.NewRequest(http.MethodPost, "/", nil)
		req.Header.Set(c.name, c.value)
		assert.Equal(t, "dark ***", string(Scrub([]byte("dark "+c.echoed), req)), c.value)
	}
}

func TestHideLeavesNoPartOfTheLongerCredential(t *testing.T) {
	assert.Equal(t, "*** /***/", string(Hide([]byte("the-secret-and-more /a%20long/key/"), "the-secret", "the-secret-and-more", "a long/key")))
}
