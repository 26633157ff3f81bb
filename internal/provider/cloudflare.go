package provider

import (
	"net/http"
	"time"
)

// Cloudflare's API blocks all of a user's calls for five minutes after one refusal.
var cloudflare = provider{explain: explainCloudflare}

const (
	cloudflareBlock = 5 * time.Minute
	// cloudflareThrottled is the error code of that refusal.
	cloudflareThrottled = 971
)

func explainCloudflare(r *Response) Finding {
	if r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	body := parse[struct {
		Success *bool
		Errors  []struct{ Code int }
	}](r)
	switch {
	case body.Success == nil || len(body.Errors) == 0:
	case body.Errors[0].Code == cloudflareThrottled:
		return Finding{Cause: RateLimited, BindsScope: true, RetryAfter: cloudflareBlock}
	case body.Errors[0].Code != 0 && r.Header["Cf-Ray"] != nil:
		// Cf-Ray alone is on every site that Cloudflare serves, so the API's envelope is needed too.
		return Finding{Cause: RateLimited, BindsScope: true}
	}
	return Finding{}
}
