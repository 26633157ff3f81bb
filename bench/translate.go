package main

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

var refusalInBody = regexp.MustCompile(`THROTTLED|RateLimitExceeded|ThrottlingException|rate limit`)

// translate is the glue that a careful user of any peer would write. It makes
// each provider's refusal a 429, and an empty balance's reset its Retry-After.
func translate(base http.RoundTripper) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := base.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		const overloaded = 529
		if resp.StatusCode == overloaded || mayHideARefusal(req, resp) && refusalInBody.Match(peek(resp)) {
			resp.StatusCode = http.StatusTooManyRequests
		}
		if resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("Retry-After") == "" {
			waitForReset(resp.Header)
		}
		return resp, nil
	})
}

func mayHideARefusal(req *http.Request, resp *http.Response) bool {
	return resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusForbidden || strings.HasSuffix(req.URL.Path, "/graphql.json")
}

func peek(resp *http.Response) []byte {
	body, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func waitForReset(header http.Header) {
	field := func(name string) string {
		return cmp.Or(header.Get("X-RateLimit-"+name), header.Get("X-Rate-Limit-"+name))
	}
	reset, _ := strconv.ParseInt(field("Reset"), 10, 64)
	if date, err := http.ParseTime(header.Get("Date")); err == nil && field("Remaining") == "0" && reset > date.Unix() {
		header.Set("Retry-After", strconv.FormatInt(reset-date.Unix(), 10))
	}
}
