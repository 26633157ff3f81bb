package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCredentialNames(t *testing.T) {
	for name, want := range map[string]struct{ identifies, masked, maskedAsVariable bool }{
		"Authorization":             {true, true, true},
		"X-Noryo-Key":               {true, true, true},
		"x-goog-api-key":            {true, true, true},
		"X-Shopify-Access-Token":    {true, true, true},
		"Cookie":                    {false, true, true},
		"X-Hub-Signature":           {false, true, true},
		"Ocp-Apim-Subscription-Key": {false, true, true},
		"X-Acme-Key":                {false, true, true},
		"key":                       {false, true, true},
		"STRIPE_KEY":                {false, false, true},
		"Idempotency-Token":         {},
		"author":                    {},
		"Accept":                    {},
	} {
		assert.Equal(t, want.identifies, Identifies(name), name)
		assert.Equal(t, want.masked, NamesCredential(name), name)
		assert.Equal(t, want.maskedAsVariable, VariableNamesCredential(name), name)
	}
}
