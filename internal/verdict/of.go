package verdict

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/evenpace-go/evenpace/internal/dialect"
	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
)

// maxGraphQL is how much of a GraphQL answer is read ahead. A refusal is far
// shorter, but the cost of a query comes after its data.
const maxGraphQL = 256 << 10

// Rules adapt the verdict to one API.
type Rules struct {
	// RefusalStatuses mean what 429 means.
	RefusalStatuses []int
	Dialects        []dialect.Reader
	// Judge is the user's, and has the last word.
	Judge func(status int, header http.Header, body []byte) Kind
}

// Of judges the response to req. It may read the start of the body, which
// stays intact. Most responses are judged without that, or asking the clock.
func Of(req *http.Request, resp *http.Response, clock func() time.Time, rules Rules) Verdict {
	status, graphQL := resp.StatusCode, provider.IsGraphQL(req, resp.Header)
	ordinary := status < http.StatusBadRequest && !graphQL && rules.Judge == nil && resp.Header["Grpc-Status"] == nil
	if ordinary && len(rules.Dialects) == 0 && !dialect.MentionsLimit(resp.Header) {
		return Verdict{Kind: Answered}
	}
	now := clock()
	v := Verdict{Kind: Answered, Readings: provider.Read(resp.Header, now, rules.Dialects)}
	if len(v.Readings) > 0 {
		v.Division = provider.DivisionOf(resp.Header)
	}
	if !ordinary {
		response := provider.Response{Status: status, Header: resp.Header, GraphQL: graphQL, Read: IsRead(req.Method)}
		v.interpret(&response, func(bound int) []byte { return contentToJudge(resp, bound) }, now, rules)
	}
	return v
}

// OfPart judges one element of a bulk answer as a response with that status and body.
func OfPart(status int, body []byte) Verdict {
	v := Verdict{Kind: Answered}
	v.interpret(&provider.Response{Status: status}, func(int) []byte { return body }, time.Time{}, Rules{})
	return v
}

// IsRead says whether a method changes nothing, and so can always be repeated.
func IsRead(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// interpret goes from the general to the particular: the status, then the
// provider's word, then the server's instructions, then the user's judge.
func (v *Verdict) interpret(r *provider.Response, body func(bound int) []byte, now time.Time, rules Rules) {
	r.RetryAfter, r.Timed = provider.RetryAfter(r.Header, now)
	r.Exhausted = slices.ContainsFunc(v.Readings, limit.Reading.Exhausted)
	v.goByStatus(r, rules.RefusalStatuses)
	switch {
	case r.GraphQL:
		r.Body = body(maxGraphQL)
	case provider.BodyMatters(r.Status), v.Unprocessed:
		r.Body = body(MaxPeek)
	}

	finding, isError := provider.Explain(r), r.Status >= http.StatusBadRequest
	v.accept(finding)
	if isError {
		v.obey(r.Header)
	}
	if rules.Judge != nil {
		kind := rules.Judge(r.Status, r.Header, body(MaxPeek))
		// A judge that goes by the status cannot undo work that the body reports.
		if !isError || finding.Cause != provider.Executed || kind != Refused && kind != NotProcessed {
			v.overrule(kind, r.Status)
			v.Decided = kind != Undecided
		}
	}
	if isError || v.Kind != Answered {
		v.setWaits(r, finding)
		v.Replayed = provider.IsReplay(r.Header)
	}
}

func (v *Verdict) goByStatus(r *provider.Response, refusalStatuses []int) {
	switch status := r.Status; {
	case status == http.StatusTooManyRequests, slices.Contains(refusalStatuses, status),
		// A 408 or a 409 may be about work that is under way.
		status/100 == 4 && r.RetryAfter > 0 && status != http.StatusRequestTimeout && status != http.StatusConflict,
		status == http.StatusForbidden && (r.Timed || r.Exhausted && r.Header.Get("X-Ratelimit-Remaining") != ""):
		v.Kind, v.Unprocessed = Refused, true
	case status == http.StatusServiceUnavailable && r.Timed:
		v.Kind = Refused
	case isFailure(status):
		v.Kind, v.Overloaded = Failed, status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
	case status == http.StatusUnauthorized, status == http.StatusProxyAuthRequired:
		v.Account, v.Free = true, true
	case status == http.StatusRequestEntityTooLarge, status == http.StatusUnsupportedMediaType, status == http.StatusMisdirectedRequest:
		// These are turned away at the door, before a limiter counts them.
		v.Free = true
	}
}

func isFailure(status int) bool {
	return status == http.StatusRequestTimeout ||
		status >= http.StatusInternalServerError && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported
}

func (v *Verdict) accept(finding provider.Finding) {
	v.Readings = append(v.Readings, finding.Readings...)
	v.Division = cmp.Or(finding.Division, v.Division)
	switch finding.Cause {
	case provider.RateLimited, provider.Ramped, provider.TooManyOpen:
		v.become(Refused)
		v.Ramped, v.TooManyOpen, v.BindsScope = finding.Cause == provider.Ramped, finding.Cause == provider.TooManyOpen, finding.BindsScope
	case provider.Busy:
		v.become(NotProcessed)
	case provider.TooLarge:
		v.become(Hopeless)
	case provider.AccountStopped, provider.OutOfQuota:
		v.become(Hopeless)
		v.Account, v.Free, v.MayPass = true, true, finding.Cause == provider.OutOfQuota
	case provider.Uncounted:
		v.Free = true
	case provider.Strained:
		v.become(Refused)
		v.Unprocessed = false
	case provider.Executed:
		v.Unprocessed, v.Final = false, true
	}
	if v.Kind == Refused && slices.ContainsFunc(v.Readings, func(r limit.Reading) bool { return r.Unit == limit.OpenRequests && r.Exhausted() }) {
		v.TooManyOpen = true
	}
}

// become replaces all that was concluded so far.
func (v *Verdict) become(kind Kind) {
	*v = Verdict{Kind: kind, Unprocessed: kind == Refused || kind == NotProcessed || kind == Hopeless, Final: kind == Hopeless, Readings: v.Readings, Division: v.Division}
}

func (v *Verdict) obey(header http.Header) {
	switch provider.Advice(header) {
	case provider.Resend:
		if v.Kind == Answered && !v.Final {
			v.Kind = Failed
		}
	case provider.DoNotResend:
		v.Final = true
	}
}

func (v *Verdict) overrule(kind Kind, status int) {
	switch {
	case kind == Undecided:
	case kind == v.Kind && (kind != Refused || v.Unprocessed):
		// The judge agrees, so what the provider added still holds.
		v.Final = v.Final && (kind == Hopeless || kind == Answered)
	default:
		v.become(kind)
		// To give up on a failure is not to know that it did nothing.
		v.Unprocessed = v.Unprocessed && (kind != Hopeless || !isFailure(status))
	}
}

func (v *Verdict) setWaits(r *provider.Response, finding provider.Finding) {
	if r.Timed {
		v.RetryAfter, v.Wait = r.RetryAfter, r.RetryAfter
		return
	}
	v.RetryAfter, v.Wait = finding.RetryAfter, max(finding.RetryAfter, finding.Wait)
	if v.Kind != Refused || v.Wait > 0 {
		return
	}
	for _, reading := range v.Readings {
		// The reset of a quota that refills is when it is full, long after this call could go.
		if reading.Exhausted() && !reading.Refills {
			v.Wait = max(v.Wait, reading.Reset.Duration())
		}
	}
}
