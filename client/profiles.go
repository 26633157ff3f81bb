package client

import (
	"fmt"
	"net/http"

	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle"
)

// Kard follows Kard's ramp, with one limit for each issuer. Kard documents no
// idempotency key, so a write whose result is unknown is never resent, by
// the client or, for two minutes, by a retry loop above it.
func Kard() Option {
	return profile("Kard", func(s *settings) {
		s.throttle.Ramp = throttle.KardRamp()
		s.retry.KeysIgnored = true
		provider.DeclareKard(&s.throttle)
	})
}

// Noryo follows Noryo's token bucket, with one limit for each API key. It
// assumes the sandbox's figures until a response shows others, and resends a
// failed write under the same idempotency key.
func Noryo() Option {
	return profile("Noryo", func(s *settings) {
		sandbox := provider.NoryoSandbox
		s.throttle.Assume = throttle.Quota{Name: sandbox.Name, Limit: int(sandbox.Limit), Window: sandbox.Window.Duration()}
		s.throttle.Scope = func(req *http.Request) string { return req.URL.Host + " " + secret.Fingerprint(req) }
		s.retry.KeysHonored = true
	})
}

func profile(name string, set func(*settings)) Option {
	return func(p *plan) {
		// Together they would resend writes to the provider that ignores keys.
		if p.profile != nil && p.profileName != name {
			invalid(fmt.Errorf("%s and %s: give one profile, and make a client for each provider", p.profileName, name))(p)
		}
		p.profileName, p.profile = name, set
	}
}
