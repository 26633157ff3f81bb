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
