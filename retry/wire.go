package retry

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/call"
)

// wire is one attempt's request, and watches how far it gets.
type wire struct {
	request          http.Request
	trace            httptrace.ClientTrace
	asked, connected atomic.Bool
	guard            resendGuard
}

// watch makes the attempt's request. guarded says that it must not be resent below us.
func (w *wire) watch(ctx context.Context, req *http.Request, guarded bool) {
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(info httptrace.GotConnInfo) {
		w.connected.Store(true)
		w.guard.gotConn(info.Conn)
	}
	if guarded {
		w.trace.WroteHeaders, w.trace.GotFirstResponseByte = w.guard.wroteHeaders, w.guard.gotAnswer
		if !hasBody(req) {
			ctx, w.guard.cancel = context.WithCancel(ctx)
		}
	}
	w.request = *req.WithContext(httptrace.WithClientTrace(ctx, &w.trace))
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
