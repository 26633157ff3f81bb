package sdks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// kardSDK imitates the retries of Kard's Go SDK: any request is sent a second
// time, with no key, about a second after a 408, a 429 or a 5xx.
type kardSDK struct {
	hc       *http.Client
	attempts int
}

// kardPackages stands for that SDK's packages client and option.
type kardPackages struct{}

func (kardPackages) WithHTTPClient(hc *http.Client) func(*kardSDK) {
	return func(s *kardSDK) { s.hc = hc }
}

func (kardPackages) WithMaxAttempts(n int) func(*kardSDK) { return func(s *kardSDK) { s.attempts = n } }

func (kardPackages) NewClient(options ...func(*kardSDK)) *kardSDK {
	sdk := &kardSDK{attempts: 2}
	for _, option := range options {
		option(sdk)
	}
	return sdk
}

func (s *kardSDK) createUser(n int) error {
	body := fmt.Sprintf(`{"data":[{"type":"user","id":"user-%d","attributes":{"enrolledRewards":["CARDLINKED"]}}]}`, n)
	for attempt := 1; ; attempt++ {
		resp, err := s.hc.Post("http://api.test/v2/issuers/acme/users", "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		_ = resp.Body.Close()
		status := resp.StatusCode
		if status/100 == 2 {
			return nil
		}
		if attempt >= s.attempts || status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
			return fmt.Errorf("status %d", status)
		}
		time.Sleep(time.Second)
	}
}

func newKard(t *testing.T, paced factory) *kardSDK {
	var kard, option kardPackages
	hc, err := paced.New(client.Kard())
	require.NoError(t, err)
	sdk := kard.NewClient(
		option.WithHTTPClient(hc),
		option.WithMaxAttempts(1),
	)
	return sdk
}

func TestKard(t *testing.T) {
	const calls = 500
	for name, attempts := range map[string]int{"the recipe": 1, "with its retries left on": 2} {
		virtually(t, name, func(t *testing.T) {
			server := testserver.NewKard(testserver.KardLimits{}, flaky)
			sdk := newKard(t, over(server))
			sdk.attempts = attempts
			assert.Positive(t, job(t, server, calls, sdk.createUser))
			assertEachAppliedOnce(t, server, calls)
		})
	}
	virtually(t, "the imitation repeats writes over a bare client", func(t *testing.T) {
		server := testserver.NewKard(testserver.KardLimits{}, flaky)
		sdk := &kardSDK{hc: &http.Client{Transport: over(server).base}, attempts: 2}
		for n := range calls {
			_ = sdk.createUser(n)
		}
		assert.Greater(t, len(server.Ledger()), calls)
	})
}
