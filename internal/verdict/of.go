package verdict

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
)

// secondaryLimitWait is what GitHub asks for when it names no time.
const secondaryLimitWait = time.Minute

// Rules adapt the verdict to one API.
type Rules struct {
	// RefusalStatuses mean what 429 means.
	RefusalStatuses []int
	Dialects        []dialect.Reader
	// Judge is the user's, and has the last word.
	Judge func(status int, header http.Header, body []byte) Kind
}

// Of judges a response. It may read the start of the body, which stays intact.
// Most responses are judged without asking the clock.
func Of(resp *http.Response, clock func() time.Time, rules Rules) Verdict {
	v := builtIn(resp, clock, rules)
	if rules.Judge != nil {
		body, _ := Peek(resp)
		if kind := rules.Judge(resp.StatusCode, resp.Header, body); kind != Undecided {
			v.Kind, v.Final = kind, kind == Hopeless
			v.Unprocessed = kind == Refused || kind == NotProcessed || kind == Hopeless && resp.StatusCode < 500
		}
	}
	return v
}

func builtIn(resp *http.Response, clock func() time.Time, rules Rules) Verdict {
	status := resp.StatusCode
	if status < http.StatusBadRequest && len(rules.Dialects) == 0 && !dialect.MentionsLimit(resp.Header) {
		return Verdict{Kind: Answered}
	}
	now := clock()
	v := Verdict{Kind: Answered, Readings: dialect.Read(resp.Header, now, rules.Dialects)}
	if status < http.StatusBadRequest {
		return v
	}
	var timed bool
	v.RetryAfter, timed = dialect.RetryAfter(resp.Header, now)
	var body []byte
	if status == http.StatusTooManyRequests || status == http.StatusForbidden || status == http.StatusBadRequest {
		body, _ = Peek(resp)
	}
	exhausted := slices.ContainsFunc(v.Readings, limit.Reading.Exhausted)
	code := errorCode(body)

	switch {
	case status == http.StatusTooManyRequests && code == "insufficient_quota", status == http.StatusForbidden && code == "account_inactive":
		v.Kind, v.Final, v.Free, v.Unprocessed, v.Account = Hopeless, true, true, true, true
	case status == http.StatusTooManyRequests || slices.Contains(rules.RefusalStatuses, status),
		status == http.StatusForbidden && limitedBy403(resp.Header, body, timed, exhausted):
		v.Kind, v.Unprocessed = Refused, true
		v.Ramped = bytes.Contains(body, []byte("issuer"))
		if !timed && !exhausted && bytes.Contains(body, []byte("secondary rate limit")) {
			v.RetryAfter = secondaryLimitWait
		}
	case status == http.StatusServiceUnavailable && timed:
		v.Kind = Refused
	case status == http.StatusRequestTimeout || status >= 500 && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported:
		v.Kind, v.Overloaded = Failed, status == http.StatusServiceUnavailable
	default:
		v.Free = isFree(status, code)
		v.Account = status == http.StatusUnauthorized || status == http.StatusProxyAuthRequired
	}

	v.Wait = v.RetryAfter
	for _, reading := range v.Readings {
		if v.Kind == Refused && !timed && reading.Exhausted() {
			v.Wait = max(v.Wait, reading.Reset.Duration())
		}
	}
	v.obey(resp.Header)
	return v
}

// limitedBy403 recognises the refusals that GitHub sends as 403.
func limitedBy403(header http.Header, body []byte, timed, exhausted bool) bool {
	text := bytes.ToLower(body)
	worded := bytes.Contains(text, []byte("rate limit"))
	counted := header.Get("X-Ratelimit-Remaining") != ""
	return timed || exhausted && counted || worded && (counted || bytes.Contains(text, []byte("secondary rate limit")))
}

func (v *Verdict) obey(header http.Header) {
	for _, name := range []string{"X-Should-Retry", "Stripe-Should-Retry"} {
		switch strings.ToLower(header.Get(name)) {
		case "true":
			if v.Kind == Answered {
				v.Kind = Failed
			}
		case "false":
			v.Final = true
		}
	}
	// A stored error would only be replayed again.
	v.Final = v.Final || strings.EqualFold(header.Get("Idempotent-Replayed"), "true")
}

// isFree is Noryo's table of the errors that cost no token.
func isFree(status int, code string) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest:
		return true
	case http.StatusForbidden:
		return code == "account_inactive"
	case http.StatusBadRequest:
		return code == "invalid_json" || code == "invalid_idempotency_key"
	}
	return false
}

func errorCode(body []byte) string {
	var parsed struct {
		Code  string
		Error struct{ Code, Type string }
	}
	// A field of another type is skipped, and the rest still filled.
	_ = json.Unmarshal(body, &parsed)
	return cmp.Or(parsed.Code, parsed.Error.Code, parsed.Error.Type)
}
