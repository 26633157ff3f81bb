package provider

import (
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/dialect"
)

// Discord keeps a window for each bucket and channel, in the general
// X-RateLimit dialect, and above those a global limit for each token.
var discord = provider{explain: explainDiscord}

func explainDiscord(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	body := parse[struct {
		Global     *bool
		RetryAfter float64 `json:"retry_after"`
	}](r)
	scope := first(r.Header, "X-Ratelimit-Scope")
	global := scope == "global" || strings.EqualFold(first(r.Header, "X-Ratelimit-Global"), "true") || body.Global != nil && *body.Global
	if !global && body.Global == nil {
		return Finding{}
	}
	return Finding{Cause: RateLimited, BindsScope: global, RetryAfter: dialect.Duration(max(0, body.RetryAfter))}
}
