package provider

import (
	"net/http"

	"github.com/evenpace-go/evenpace/internal/dialect"
)

// Telegram puts a refusal's wait in the body.
var telegram = provider{explain: func(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	seconds := parse[struct {
		Parameters struct {
			RetryAfter float64 `json:"retry_after"`
		}
	}](r).Parameters.RetryAfter
	if seconds <= 0 {
		return Finding{}
	}
	return Finding{Cause: RateLimited, RetryAfter: dialect.Duration(seconds)}
}}
