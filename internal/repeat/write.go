package repeat

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"

	"github.com/evenpace-go/evenpace/internal/call"
)

// Write is equal for a write and its repeats. It holds nothing of the request but its key.
type Write struct {
	// Digest covers the method, the URL, the body, and the headers that last
	// from one attempt to the next, among them the credentials.
	Digest [sha256.Size]byte
	// Key is the idempotency key that the caller chose, if any. Another key makes another write.
	Key string
}

// Identify names a POST or PATCH, whose body it reads through GetBody. tenant
// is whatever else tells callers apart. It returns false for any other method,
// a body that cannot be read, and a request that changes nothing.
func Identify(req *http.Request, keyHeader, tenant string) (Write, bool) {
	if !call.NeedsKey(req.Method) {
		return Write{}, false
	}
	body := io.ReadCloser(http.NoBody)
	if call.HasBody(req) {
		var err error
		if req.GetBody == nil {
			return Write{}, false
		} else if body, err = req.GetBody(); err != nil {
			return Write{}, false
		}
		defer body.Close()
	}
	start, err := io.ReadAll(io.LimitReader(body, longestQuery))
	if err != nil || asksForToken(req, start) || isGraphQLQuery(start) {
		return Write{}, false
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %q %q %q\n", tenant, req.Method, req.URL, cmp.Or(req.Host, req.URL.Host), lastingHeaders(req.Header, keyHeader))
	if err := copyContent(digest, io.MultiReader(bytes.NewReader(start), body), call.HeaderValue(req.Header, "Content-Type")); err != nil {
		return Write{}, false
	}
	return Write{Digest: [sha256.Size]byte(digest.Sum(nil)), Key: call.HeaderValue(req.Header, keyHeader)}, true
}

// copyContent writes what a body says. A form that is built again for each
// attempt has a new boundary, and often its fields in a new order.
func copyContent(to io.Writer, body io.Reader, contentType string) error {
	kind, params, _ := mime.ParseMediaType(contentType)
	if kind != "multipart/form-data" {
		_, err := io.Copy(to, body)
		return err
	}
	var fields []string
	whole := sha256.New()
	for form := multipart.NewReader(io.TeeReader(body, whole), params["boundary"]); ; {
		part, err := form.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A wrapped EOF is a form that is cut short.
			break
		} else if err != nil {
			// It is no form after all, so its bytes stand for it.
			_, err = io.Copy(whole, body)
			fmt.Fprintf(to, "%x", whole.Sum(nil))
			return err
		}
		content := sha256.New()
		_, _ = io.Copy(content, part) // The next part reports the error.
		fields = append(fields, fmt.Sprintf("%q %x", part.Header, content.Sum(nil)))
	}
	slices.Sort(fields)
	_, err := fmt.Fprintf(to, "%q", fields)
	return err
}

// lastingHeaders lists, in order, the headers that a retry leaves as they were.
func lastingHeaders(header http.Header, keyHeader string) (lines []string) {
	for name, values := range header {
		if name = strings.ToLower(name); strings.EqualFold(name, keyHeader) || ChangesEachAttempt(name) {
			continue
		}
		value := strings.Join(values, "\n")
		switch name {
		case "authorization":
			value = withoutSignature(value)
		case "content-type":
			value, _, _ = strings.Cut(value, "boundary=")
		}
		lines = append(lines, name+": "+value)
	}
	slices.Sort(lines)
	return lines
}

// passingWords mark a name whose value may differ with each attempt.
var passingWords = []string{
	"retry", "retries", "attempt", "attempts", "telemetry",
	"trace", "traceparent", "tracestate", "traceid", "baggage", "b3", "span", "spanid", "correlation", "datadog", "newrelic", "sentry",
	"date", "timestamp", "ts", "timeout", "deadline",
	"signature", "signedheaders", "sign", "sig", "mac", "hmac", "nonce", "cnonce", "dpop",
}

// passingNames are matched whole: another request id, such as PayPal's, may be an idempotency key.
var passingNames = []string{
	"request-id", "x-request-id", "client-request-id", "x-client-request-id", "x-ms-client-request-id",
	"amz-sdk-request", "amz-sdk-invocation-id", "x-goog-api-client", "connection", "content-length", "created", "expires",
}

// ChangesEachAttempt says whether a retry may give a header, named in lower case, another value.
func ChangesEachAttempt(name string) bool {
	for word := range strings.FieldsFuncSeq(name, func(char rune) bool { return char == '-' || char == '_' }) {
		if slices.Contains(passingWords, word) {
			return true
		}
	}
	return slices.Contains(passingNames, name)
}

// withoutSignature leaves the part of an Authorization header that says who is
// calling, where a scheme such as AWS's or OAuth 1 signs each attempt anew.
func withoutSignature(value string) string {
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
