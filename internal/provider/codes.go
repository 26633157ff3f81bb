package provider

import (
	"net/http"
	"slices"
)

// coded serves the providers whose error codes say all that there is to know.
var coded = provider{explain: explainCode}

var codes = []struct {
	status int
	code   string
	cause  Cause
}{
	// Linear
	{http.StatusBadRequest, "RATELIMITED", RateLimited},
	// Salesforce
	{http.StatusForbidden, "REQUEST_LIMIT_EXCEEDED", RateLimited},
	{http.StatusBadRequest, "UNABLE_TO_LOCK_ROW", Busy},
	// Connect and Twirp, where a handler may return it after its work
	{http.StatusTooManyRequests, "resource_exhausted", Strained},
}

func explainCode(r *Response) Finding {
	if r.Status < http.StatusBadRequest {
		return Finding{}
	}
	body, _ := ParseError(r.Body)
	for _, row := range codes {
		// An error of another kind in the list would only come back.
		other := func(p Problem) bool { return p.Code != row.code }
		if r.Status == row.status && !other(body.Main) && !slices.ContainsFunc(body.Listed, other) {
			return Finding{Cause: row.cause}
		}
	}
	return Finding{}
}
