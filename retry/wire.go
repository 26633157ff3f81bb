package retry

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/evenpace-go/evenpace/internal/call"
)

var errHiddenResend = errors.New("the connection closed after the request was written")

// replayHeaders make net/http resend a write by itself, below the pacer and
// with no error, when a reused HTTP/1 connection dies.
var replayHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

// wire watches how far one attempt gets.
type wire struct {
	trace httptrace.ClientTrace

	asked, connected, wrote, http2 atomic.Bool
}

func (w *wire) watch(state *call.State, req *http.Request) *http.Request {
	w.trace.GetConn = func(string) { w.asked.Store(true) }
	w.trace.GotConn = func(httptrace.GotConnInfo) { w.connected.Store(true) }
	return req.WithContext(httptrace.WithClientTrace(state, &w.trace))
}

// neverLeft says whether a failed attempt provably wrote nothing. traced says
// that the transport is known to report its connections.
func (w *wire) neverLeft(err error, traced bool) bool {
	if w.connected.Load() || w.wrote.Load() {
		return false
	}
	return traced || w.asked.Load() || call.FailedToConnect(err) || errors.Is(err, ErrNotSent)
}

// forbidHiddenResend leaves to us every resend of a write but HTTP/2's, which
// happens only when the server has said that it did not process the stream.
func (w *wire) forbidHiddenResend(req *http.Request) {
	if req.Header[replayHeaders[0]] == nil && req.Header[replayHeaders[1]] == nil {
		return
	}
	if req.Body == nil || req.Body == http.NoBody {
		// With no body to withhold, hide the key under a spelling that net/http does not look up.
		req.Header = maps.Clone(req.Header)
		for _, name := range replayHeaders {
			if values, present := req.Header[name]; present {
				delete(req.Header, name)
				req.Header[strings.ToLower(name)] = values
			}
		}
		return
	}
	reopen := req.GetBody
	if reopen == nil {
		return
	}
	w.trace.WroteHeaderField = func(name string, _ []string) {
		// Each protocol writes one of these first.
		if name == ":authority" || name == "Host" {
			w.wrote.Store(true)
			w.http2.Store(name != "Host")
		}
	}
	req.GetBody = func() (io.ReadCloser, error) {
		if w.wrote.Load() && !w.http2.Load() {
			return nil, errHiddenResend
		}
		return reopen()
	}
}
