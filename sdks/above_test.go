package sdks_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
	"github.com/evenpace-go/evenpace/retry"
)

const paymentsURL = "http://api.test/payments"

func payment(n int) string { return fmt.Sprintf(`{"cents":%d}`, 1000+n) }

// flaky applies some writes, and then loses the reply or answers 502.
var flaky = testserver.Options{Latency: 60 * time.Millisecond, Faults: testserver.Faults{LoseReply: 0.02, FailAfter: 0.02}, Seed: 1}

// assertEachAppliedOnce takes a job in which each call has a body of its own.
func assertEachAppliedOnce(t *testing.T, server *testserver.Server, calls int) {
	bodies := map[string]bool{}
	for _, write := range server.Ledger() {
		bodies[write.Body] = true
	}
	assert.Equal(t, []int{calls, calls}, []int{len(server.Ledger()), len(bodies)}, "writes applied, and how many differ")
}

func newResty(t *testing.T, paced factory) *resty.Client {
	hc, err := paced.New()
	require.NoError(t, err)
	rc := resty.NewWithClient(hc)
	return rc
}

func newRetryable(hc *http.Client) *http.Client {
	theirs := retryablehttp.NewClient()
	theirs.Logger, theirs.HTTPClient = nil, hc
	return theirs.StandardClient()
}

func payWith(hc *http.Client) func(n int) error {
	return func(n int) error {
		resp, err := hc.Post(paymentsURL, "application/json", strings.NewReader(payment(n)))
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		return client.ResponseError(resp)
	}
}

type silent struct{}

func (silent) Errorf(string, ...any) {}
func (silent) Warnf(string, ...any)  {}
func (silent) Debugf(string, ...any) {}

func TestOtherLibrariesRetriesRepeatNoWrite(t *testing.T) {
	withResty := func(fill func(*resty.Request, int) *resty.Request) func(*testing.T, factory) func(int) error {
		return func(t *testing.T, paced factory) func(int) error {
			rc := newResty(t, paced).SetRetryCount(3).SetLogger(silent{}).
				AddRetryCondition(func(r *resty.Response, err error) bool { return err != nil || r.StatusCode() >= 500 })
			return func(n int) error { _, err := fill(rc.R(), n).Post(paymentsURL); return err }
		}
	}
	for name, stack := range map[string]func(*testing.T, factory) func(int) error{
		"resty above": withResty(func(r *resty.Request, n int) *resty.Request { return r.SetBody(payment(n)) }),
		"resty above, with a form": withResty(func(r *resty.Request, n int) *resty.Request {
			return r.SetFormData(map[string]string{"payment": payment(n), "to": "acme"}).SetMultipartFields()
		}),
		"retryablehttp above": func(t *testing.T, paced factory) func(int) error {
			hc, err := paced.New()
			require.NoError(t, err)
			return payWith(newRetryable(hc))
		},
		"oauth2 over retryablehttp, below": func(t *testing.T, paced factory) func(int) error {
			token := oauth2.StaticTokenSource(&oauth2.Token{AccessToken: apiKey})
			hc, err := factory{&oauth2.Transport{Source: token, Base: newRetryable(&http.Client{Transport: paced.base}).Transport}}.New()
			require.NoError(t, err)
			return payWith(hc)
		},
	} {
		virtually(t, name, func(t *testing.T) {
			const calls = 500
			server := testserver.NewSilentWindow(testserver.Window{Limit: 50, Length: time.Second}, flaky)
			pay := stack(t, over(server))
			failed := job(t, server, calls, func(n int) error {
				err := pay(n)
				assert.True(t, err == nil || errors.Is(err, retry.ErrUnknown), err)
				return err
			})
			assert.Positive(t, failed)
			assertEachAppliedOnce(t, server, calls)
		})
	}
}
