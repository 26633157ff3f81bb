package repeat

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// This file tells the headers that a retry changes from those that make another write.

// lastingHeaders lists, in order, what a retry leaves as it was.
func lastingHeaders(header http.Header, keyHeader string) (lines []string) {
	for name, values := range header {
		value := strings.Join(values, "\n")
		switch name = strings.ToLower(name); {
		case strings.EqualFold(name, keyHeader):
			continue
		case ChangesEachAttempt(name):
			value = signer.FindString(value)
		case name == "authorization":
			value = withoutSignature(value)
		case name == "cookie":
			value = withoutRouting(values)
		case name == "content-type":
			value, _, _ = strings.Cut(value, "boundary=")
		}
		if value != "" {
			lines = append(lines, name+": "+value)
		}
	}
	slices.Sort(lines)
	return lines
}

// signer is the part of a Signature or Signature-Input header that says who is calling.
var signer = regexp.MustCompile(`key[Ii]d="[^"]*"`)

// passingWords mark a name whose value may differ with each attempt.
var passingWords = []string{
	"retry", "retries", "retrycount", "attempt", "attempts", "telemetry",
	"trace", "traceparent", "tracestate", "traceid", "baggage", "b3", "span", "spanid", "correlation", "correlationid", "datadog", "newrelic", "sentry",
	"date", "timestamp", "ts", "timeout", "deadline",
	"signature", "signedheaders", "sign", "sig", "mac", "hmac", "nonce", "cnonce", "dpop",
}

// namingWords, at the end of a name, outweigh those: X-Hmac-Access-Key names a caller, and Opc-Retry-Token a write.
var namingWords = []string{"key", "keyid", "token", "auth", "account", "tenant", "client", "user", "username", "address"}

// passingNames are matched whole: another request id, such as PayPal's, may be an idempotency key.
var passingNames = []string{
	"request-id", "x-request-id", "x-requestid", "client-request-id", "x-client-request-id", "x-ms-client-request-id", "x-request-time", "x-request-start",
	"amz-sdk-request", "amz-sdk-invocation-id", "x-goog-api-client", "connection", "content-length", "created", "expires",
}

// ChangesEachAttempt says whether a retry may give a header, named in lower case, another value.
func ChangesEachAttempt(name string) bool {
	passing, last := false, ""
	for last = range strings.FieldsFuncSeq(strings.TrimSuffix(name, "-id"), func(char rune) bool { return char == '-' || char == '_' }) {
		passing = passing || slices.Contains(passingWords, last)
	}
	return passing && !slices.Contains(namingWords, last) || slices.Contains(passingNames, name)
}

// signsAfterColon matches the schemes that are written "Scheme caller:signature", as Azure's is.
var signsAfterColon = regexp.MustCompile(`(?i)^(?:\S*hmac\S*|sharedkey\w*|aws|oss|acs) [^\s:="]+:`)

// withoutSignature leaves the part of an Authorization header that says who is
// calling, where a scheme such as AWS's or OAuth 1 signs each attempt anew.
func withoutSignature(value string) string {
	if caller := signsAfterColon.FindString(value); caller != "" {
		return caller
	}
	var kept []string
	for field := range strings.FieldsFuncSeq(value, func(char rune) bool { return char == ' ' || char == ',' }) {
		// A token in base64 may end in equals signs.
		name, content, named := strings.Cut(strings.TrimRight(field, "="), "=")
		if name == "Credential" {
			// AWS puts the day after the key's id.
			field, _, _ = strings.Cut(content, "/")
		}
		if !named || !ChangesEachAttempt(strings.ToLower(name)) {
			kept = append(kept, field)
		}
	}
	return strings.Join(kept, " ")
}

// routingCookie matches those of load balancers and CDNs. The very 502 that
// leaves a write unknown may set one, and a cookie jar then adds it to the retry.
var routingCookie = regexp.MustCompile(`^(?:AWS[AE]LB|_+cf|ARRAffinity|ApplicationGatewayAffinity|GCLB|BIGipServer|INGRESSCOOKIE|SERVERID|ak_bmsc|bm_s|incap_ses|visid_incap)`)

func withoutRouting(lines []string) string {
	cookies := strings.FieldsFunc(strings.Join(lines, ";"), func(char rune) bool { return char == ';' || char == ' ' })
	return strings.Join(slices.DeleteFunc(cookies, routingCookie.MatchString), ";")
}
