package batch

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/evenpace-go/evenpace/internal/secret"
)

// maxReason bounds what is kept of an error, which may quote a server at length.
const maxReason = 400

// masker keeps the credentials of one request out of what is kept of its answer.
type masker struct {
	request *http.Request
	secrets []string
	target  *url.URL
}

// body returns what is kept of a body, and whether that is less than all.
func (m masker) body(body []byte) (kept []byte, truncated bool) {
	long := len(body) > maxResponse
	body = body[:min(len(body), maxResponse+maskMargin)]
	if len(body) > 0 {
		body = secret.Hide(body, append(secret.Credentials(m.request), m.secrets...)...)
	}
	return body[:min(len(body), maxResponse)], long
}

// reason masks more than body does, since our own words can spare the detail:
// every query value, and every segment of the job's path that is no plain word.
func (m masker) reason(text string) string {
	if text == "" {
		return ""
	}
	suspects := slices.Concat(secret.Credentials(m.request), m.secrets)
	for _, values := range m.request.URL.Query() {
		suspects = append(suspects, values...)
	}
	for segment := range strings.SplitSeq(m.target.Path, "/") {
		if strings.ContainsFunc(segment, func(char rune) bool { return !unicode.IsLower(char) && char != '_' }) {
			suspects = append(suspects, segment)
		}
	}
	if text = string(secret.Hide([]byte(text), suspects...)); len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason], "") + "..."
	}
	return text
}

// locationGuard drops a Location that does not parse. http.Client would turn the
// response into an error that quotes it, and the status would be lost.
type locationGuard struct{ base http.RoundTripper }

func (t locationGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.base.RoundTrip(req)
	if err == nil && resp.StatusCode/100 == 3 {
		if _, err := url.Parse(resp.Header.Get("Location")); err != nil {
			resp.Header.Del("Location")
		}
	}
	return resp, err
}
