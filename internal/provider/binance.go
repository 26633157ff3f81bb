package provider

import "net/http"

// Binance bans an address that carries on through its 429s, and says for how long in a 418.
var binance = provider{explain: func(r *Response) Finding {
	if r.Status == http.StatusTeapot && r.RetryAfter > 0 {
		return Finding{Cause: RateLimited, BindsScope: true}
	}
	return Finding{}
}}
