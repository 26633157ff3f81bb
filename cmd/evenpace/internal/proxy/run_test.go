package proxy

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/wiring"
)

func TestWhatCountsAsAddingCredentials(t *testing.T) {
	t.Setenv("TEST_PATH", "bot123")
	const to = "https://api.test"
	for name, c := range map[string]struct {
		options Options
		adds    bool
	}{
		"nothing":          {Options{To: to + "/v1"}, false},
		"harmless headers": {Options{To: to, Headers: []string{"accept: */*", "Api-Version: 2"}}, false},
		"a known name":     {Options{To: to, Headers: []string{"Authorization: x"}}, true},
		"any other name":   {Options{To: to, Headers: []string{"X-Client: x"}}, true},
		"a query":          {Options{To: to + "?k=x"}, true},
		"a secret path":    {Options{To: to + "/${TEST_PATH}"}, true},
		"a token":          {Options{To: to, API: wiring.Flags{TokenURL: to}}, true},
	} {
		_, use, err := c.options.target()
		require.NoError(t, err, name)
		assert.Equal(t, c.adds, c.options.mayAddCredentials(use), name)
	}
}

func TestAPortAloneMeansLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0", "localhost:0"} {
		_, guard, err := (&Options{AllowHosts: []string{"pacer.test:80"}}).resolve(address)
		require.NoError(t, err)
		assert.False(t, guard.Remote, address)
		assert.Nil(t, guard.check(&http.Request{Host: "pacer.test"}))
	}
}
