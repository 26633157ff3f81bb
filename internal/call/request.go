package call

import (
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/internal/verdict"
)

// IsRead says whether a method changes nothing, and so can always be repeated.
func IsRead(method string) bool { return verdict.IsRead(method) }

// NeedsKey says whether a method is given an idempotency key.
func NeedsKey(method string) bool { return method == http.MethodPost || method == http.MethodPatch }

// HeaderValue is Header.Get that also finds a name stored in another letter case.
func HeaderValue(header http.Header, name string) string {
	for stored, values := range header {
		if len(stored) == len(name) && strings.EqualFold(stored, name) && len(values) > 0 && values[0] != "" {
			return values[0]
		}
	}
	return ""
}

// HasBody says whether a request has one.
func HasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// CloseBody meets a RoundTripper's duty on a path that sends nothing.
func CloseBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
}

// IsTimeout says whether an error, or one that it wraps, is a timeout.
func IsTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

// FailedToConnect says whether an error arose before there was a connection.
func FailedToConnect(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return true
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	return unresolved
}
