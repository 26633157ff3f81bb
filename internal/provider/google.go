package provider

import (
	"net/http"
	"time"
)

// Google's older APIs refuse with a 403, and its newer ones put a 429's wait in the body.
var google = provider{explain: explainGoogle}

func explainGoogle(r *Response) Finding {
	if r.Status != http.StatusForbidden && r.Status != http.StatusTooManyRequests {
		return Finding{}
	}
	problem := parse[struct {
		Error struct {
			Errors  []struct{ Reason string }
			Details []struct{ RetryDelay string }
		}
	}](r).Error
	var finding Finding
	for _, each := range problem.Errors {
		if each.Reason == "rateLimitExceeded" || each.Reason == "userRateLimitExceeded" {
			finding.Cause = RateLimited
		}
	}
	for _, detail := range problem.Details {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil && delay > 0 && r.Status == http.StatusTooManyRequests {
			finding.Cause, finding.RetryAfter = RateLimited, delay
		}
	}
	return finding
}
