package sdks_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

const paymentsURL, payment = "http://api.test/payments", `{"cents":1250}`

func newResty(t *testing.T, paced factory) *resty.Client {
	hc, err := paced.New()
	require.NoError(t, err)
	rc := resty.NewWithClient(hc).SetRetryCount(0)
	return rc
}

func newRetryable(base http.RoundTripper) *retryablehttp.Client {
	theirs := retryablehttp.NewClient()
	theirs.Logger, theirs.HTTPClient = nil, &http.Client{Transport: base}
	return theirs
}

func pay(hc *http.Client) error {
	resp, err := hc.Post(paymentsURL, "application/json", strings.NewReader(payment))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestAWriteWhoseReplyIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		pay     func(*testing.T, factory) error
		applied int
	}{
		"resty, by the recipe": {func(t *testing.T, paced factory) error {
			_, err := newResty(t, paced).R().SetBody(payment).Post(paymentsURL)
			return err
		}, 1},
		"resty, retrying": {func(t *testing.T, paced factory) error {
			_, err := newResty(t, paced).SetRetryCount(2).R().SetBody(payment).Post(paymentsURL)
			return err
		}, 3},
		"retryablehttp below the client": {func(t *testing.T, paced factory) error {
			hc, err := client.Wrap(newRetryable(paced.base).StandardClient())
			require.NoError(t, err)
			return pay(hc)
		}, 1},
		"retryablehttp above the client": {func(t *testing.T, paced factory) error {
			hc, err := paced.New()
			require.NoError(t, err)
			return pay(newRetryable(hc.Transport).StandardClient())
		}, 5},
	} {
		virtually(t, name, func(t *testing.T) {
			applied := 0
			server := testserver.Direct{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				applied++
				panic(http.ErrAbortHandler)
			})}
			assert.ErrorIs(t, c.pay(t, factory{server}), retry.ErrUnknown)
			assert.Equal(t, c.applied, applied)
		})
	}
}
