package sdks_test

import (
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"
	"golang.org/x/time/rate"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func newStripe(t *testing.T, paced factory) *stripe.Client {
	hc, err := paced.New(client.WithKeysHonored(), client.WithAttemptTimeout(80*time.Second))
	require.NoError(t, err)
	sdk := stripe.NewClient(apiKey, stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		HTTPClient:        hc,
		MaxNetworkRetries: stripe.Int64(0),
	})))
	return sdk
}

// stripeAPI allows 25 calls a second and applies each key once. It loses the first reply for every tenth key.
type stripeAPI struct {
	limiter *rate.Limiter
	mu      sync.Mutex
	applied map[string]bool
}

func (s *stripeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(60 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	switch {
	case !s.limiter.Allow():
		http.Error(w, `{"error":{"code":"rate_limit"}}`, http.StatusTooManyRequests)
		return
	case s.applied[key]:
		w.Header().Set("Idempotent-Replayed", "true")
	default:
		if s.applied[key] = true; len(s.applied)%10 == 0 {
			panic(http.ErrAbortHandler)
		}
	}
	_, _ = io.WriteString(w, `{"id":"pi_1"}`)
}

func TestStripe(t *testing.T) {
	stripe.DefaultLeveledLogger = &stripe.LeveledLogger{Level: stripe.LevelNull}
	for name, newSDK := range map[string]func(*testing.T, factory) *stripe.Client{
		"the recipe": newStripe,
		"with no options, and its retries left on": func(t *testing.T, paced factory) *stripe.Client {
			hc, err := paced.New()
			require.NoError(t, err)
			return stripe.NewClient(apiKey, stripe.WithBackends(stripe.NewBackends(hc)))
		},
	} {
		virtually(t, name, func(t *testing.T) {
			const calls = 300
			api := &stripeAPI{limiter: rate.NewLimiter(25, 25), applied: map[string]bool{}}
			sdk := newSDK(t, factory{testserver.Direct{Handler: api}})
			// The payments are equal but for their keys.
			assert.Zero(t, together(t, calls, func(int) error {
				_, err := sdk.V1PaymentIntents.Create(t.Context(), &stripe.PaymentIntentCreateParams{Amount: stripe.Int64(1250), Currency: stripe.String("usd")})
				return err
			}))
			assert.Len(t, api.applied, calls)
		})
	}
}
