package retry

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/call"
)

// wire is one attempt's request, and watches how far it gets.
type wire struct {
	request          http.Request
	trace            httptrace.ClientTrace
	asked, connected atomic.Bool
}

// watch makes the attempt's request.
func (w *wire) watch(ctx context.Context, req *http.Request) {
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.connected.Store(true) }
	w.request = *req.WithContext(httptrace.WithClientTrace(ctx, &w.trace))
}

// replayHeaders make net/http resend a write, with no error, when a reused
// HTTP/1 connection dies.
var replayHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// forbidHiddenResend withholds what net/http needs for a resend, and says
// whether it changed the headers. Over HTTP/2, net/http would resend even after
// a PROTOCOL_ERROR, which does not promise that nothing was processed.
func forbidHiddenResend(req *http.Request) (respelt bool) {
	req.GetBody = nil
	if call.HasBody(req) || !slices.ContainsFunc(replayHeaders, func(name string) bool { return req.Header[name] != nil }) {
		return false
	}
	// With no body to withhold, hide the key under a spelling that net/http does not look up.
	req.Header = maps.Clone(req.Header)
	for _, name := range replayHeaders {
		if values, present := req.Header[name]; present {
			delete(req.Header, name)
			req.Header[strings.ToLower(name)] = values
		}
	}
	return true
}

// neverLeft says whether a failed attempt provably wrote nothing. traced says
// that the transport is known to report its connections.
func (w *wire) neverLeft(err error, traced bool) bool {
	return !w.connected.Load() && (traced || w.asked.Load() || call.FailedToConnect(err) || errors.Is(err, ErrNotSent))
}

// turnedBack says that a connection was closing, and did not take the request.
// net/http gives these errors no type. If it rewords one, that write is
// reported as unknown, which is safe.
func turnedBack(err error) bool {
	if errors.Is(err, ErrUnknown) {
		return false
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	cause, declined := strings.CutPrefix(err.Error(), "http2: Transport: cannot retry err [")
	if !declined {
		return cause == "http: server closed idle connection"
	}
	return strings.Contains(cause, "graceful shutdown GOAWAY") || strings.Contains(cause, "REFUSED_STREAM")
}
