package provider

import (
	"net/http"
	"strings"
)

// Stripe states no balance. Its 429 is for a rate, for open requests, or only
// because another request holds a lock on the same object.
var stripe = provider{explain: explainStripe, adviceHeader: "Stripe-Should-Retry"}

func explainStripe(r *Response) Finding {
	switch {
	case r.Status != http.StatusTooManyRequests:
	case parse[struct{ Error struct{ Code string } }](r).Error.Code == "lock_timeout":
		return Finding{Cause: Busy}
	case strings.HasSuffix(first(r.Header, "Stripe-Rate-Limited-Reason"), "concurrency"):
		return Finding{Cause: TooManyOpen}
	}
	return Finding{}
}
