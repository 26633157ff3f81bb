package testserver

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Style is how a server refuses, and what it states about its limit.
type Style struct {
	name   string
	refuse func(decision) *reply
	state  func(*reply, decision)
	noise  func() *reply
}

func (s Style) String() string { return s.name }

// The styles that state no balance.
var (
	// Silent is a bare 429.
	Silent = Style{name: "bare 429", refuse: bare429}
	// RetryAfter adds the true wait, in whole seconds.
	RetryAfter = Style{name: "Retry-After", refuse: tooMany}
	// WholeWindow gives the window's length as the wait, however soon there is room.
	WholeWindow = Style{name: "Retry-After of a whole window", refuse: func(d decision) *reply { return tooMany(decision{wait: d.length}) }}
	// Nginx is a 503 with a page of HTML.
	Nginx = Style{name: "bare 503", refuse: func(decision) *reply { return gatewayPage(http.StatusServiceUnavailable) }}
	// Gateway is the 502 of a proxy whose Backend takes no more.
	Gateway = Style{name: "502", refuse: func(decision) *reply { return gatewayPage(http.StatusBadGateway) }}
	// CardIssuer is a 429 that shares a word with Kard's, and nothing else.
	CardIssuer = Style{name: `429 with "issuer"`, refuse: fixed(http.StatusTooManyRequests, `{"message":"Too many requests for this card issuer"}`)}
	// Google is a 403 that only its body tells from a lack of permission.
	Google = Style{name: "Google", refuse: fixed(http.StatusForbidden,
		`{"error":{"errors":[{"domain":"usageLimits","reason":"userRateLimitExceeded","message":"User Rate Limit Exceeded"}],"code":403,"message":"User Rate Limit Exceeded"}}`)}
	// AWS is a 400 in the JSON protocol, and AWSQuery one in XML.
	AWS = Style{name: "AWS", refuse: func(decision) *reply {
		return jsonReply(http.StatusBadRequest, `{"__type":"com.amazonaws.dynamodb.v20120810#ThrottlingException","message":"Rate exceeded"}`).
			say("Content-Type", "application/x-amz-json-1.0")
	}}
	AWSQuery = Style{name: "AWS query", refuse: func(decision) *reply {
		const body = `<ErrorResponse><Error><Type>Sender</Type><Code>Throttling</Code><Message>Rate exceeded</Message></Error><RequestId>1</RequestId></ErrorResponse>`
		return jsonReply(http.StatusBadRequest, body).say("Content-Type", "text/xml")
	}}
	// Stripe answers Noise with a lock timeout.
	Stripe = Style{
		name: "Stripe",
		refuse: func(decision) *reply {
			return jsonReply(http.StatusTooManyRequests, `{"error":{"code":"rate_limit","message":"Request rate limit exceeded.","type":"invalid_request_error"}}`).
				say("Stripe-Rate-Limited-Reason", "global-rate")
		},
		noise: func() *reply {
			return jsonReply(http.StatusTooManyRequests, `{"error":{"code":"lock_timeout","message":"This object is in use.","type":"invalid_request_error"}}`).
				say("Stripe-Should-Retry", "true")
		},
	}
)

// The styles that state a balance on every reply.
var (
	// IETF has the RateLimit and RateLimit-Policy fields.
	IETF = Style{name: "IETF", refuse: tooMany, state: func(answer *reply, d decision) {
		answer.say("Ratelimit-Policy", `"default";q=`+strconv.Itoa(d.limit)+";w="+strconv.Itoa(wholeSeconds(d.length))).
			say("Ratelimit", `"default";r=`+strconv.Itoa(d.remaining)+";t="+strconv.Itoa(wholeSeconds(d.reset)))
	}}
	// Express gives the reset in Unix seconds, rounded up, as express-rate-limit does.
	Express = Style{name: "Unix reset", refuse: tooMany, state: func(answer *reply, d decision) {
		answer.set("X-Ratelimit-Limit", d.limit).set("X-Ratelimit-Remaining", d.remaining).set("X-Ratelimit-Reset", unixAfter(d.now.Add(d.reset)))
	}}
	// GCRA gives a bucket's size, and the whole seconds until it is full.
	GCRA = Style{name: "GCRA", refuse: tooMany, state: func(answer *reply, d decision) {
		answer.set("X-Ratelimit-Limit", d.limit).set("X-Ratelimit-Remaining", d.remaining).set("X-Ratelimit-Reset", wholeSeconds(d.reset))
	}}
	// UntilFull gives the exact time until a bucket is full, as OpenAI does.
	UntilFull = Style{name: "time until full", refuse: tooMany, state: func(answer *reply, d decision) { stateUntilFull(answer, "Requests", d) }}
	// Okta, like X, has a second hyphen in its names, and no Retry-After.
	Okta = Style{name: "Okta", refuse: bare429, state: func(answer *reply, d decision) {
		answer.set("X-Rate-Limit-Limit", d.limit).set("X-Rate-Limit-Remaining", d.remaining).set("X-Rate-Limit-Reset", unixAfter(d.now.Add(d.reset)))
	}}
	// Reddit has no limit, a decimal balance, and a reset that is rounded down.
	Reddit = Style{name: "Reddit", refuse: bare429, state: func(answer *reply, d decision) {
		answer.set("X-Ratelimit-Used", d.limit-d.remaining).say("X-Ratelimit-Remaining", fmt.Sprintf("%d.0", d.remaining)).
			set("X-Ratelimit-Reset", int(d.reset/time.Second))
	}}
)

func fixed(status int, body string) func(decision) *reply {
	return func(decision) *reply { return jsonReply(status, body) }
}

func gatewayPage(status int) *reply {
	page := fmt.Sprintf("<html><head><title>%d %s</title></head></html>", status, http.StatusText(status))
	return jsonReply(status, page).say("Content-Type", "text/html")
}

func bare429(decision) *reply { return jsonReply(http.StatusTooManyRequests, "{}") }

func tooMany(d decision) *reply {
	return jsonReply(http.StatusTooManyRequests, `{"message":"too many requests"}`).set("Retry-After", wholeSeconds(d.wait))
}

func stateUntilFull(answer *reply, unit string, d decision) {
	answer.set("X-Ratelimit-Limit-"+unit, d.limit).set("X-Ratelimit-Remaining-"+unit, d.remaining).
		say("X-Ratelimit-Reset-"+unit, d.reset.Round(time.Millisecond).String())
}
