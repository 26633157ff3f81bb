package main

import (
	"net/http"
	"strconv"
)

// translate is the glue that a careful user of any peer would write for GitHub.
// It makes a 403 with an empty balance a 429, and the reset its Retry-After.
func translate(base http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusForbidden || resp.Header.Get("X-RateLimit-Remaining") != "0" {
			return resp, err
		}
		resp.StatusCode = http.StatusTooManyRequests
		reset, _ := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
		if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil && reset > date.Unix() {
			resp.Header.Set("Retry-After", strconv.FormatInt(reset-date.Unix(), 10))
		}
		return resp, nil
	})
}
