package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
)

// This file stops the layers below us from resending a write by themselves.

// replayHeaders make net/http resend a write, with no error, when a reused
// HTTP/1 connection dies.
var replayHeaders = []string{"Idempotency-Key", "X-Idempotency-Key"}

var errResendStopped = errors.New("no reply came, and the transport was stopped from sending the write again")

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// forbidHiddenResend withholds what net/http needs for a resend, and says
// whether it changed the headers. Over HTTP/2, net/http would resend even after
// a PROTOCOL_ERROR, which does not promise that nothing was processed.
func forbidHiddenResend(req *http.Request) (respelt bool) {
	req.GetBody = nil
	if hasBody(req) || !slices.ContainsFunc(replayHeaders, func(name string) bool { return req.Header[name] != nil }) {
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

// resendGuard stops the resends that nothing can be withheld from: HTTP/2's of
// a write with no body, and those of a retrying transport. Both take another
// connection while a request is unanswered. A transport that first fetches a
// token takes two as well, but its first request has been answered.
type resendGuard struct {
	unanswered, stopped atomic.Bool
	// cancel ends the attempt. Only a write with no body pays for one.
	cancel context.CancelFunc
}

func (g *resendGuard) wroteHeaders() { g.unanswered.Store(true) }

func (g *resendGuard) gotAnswer() { g.unanswered.Store(false) }

func (g *resendGuard) gotConn(conn net.Conn) {
	if !g.unanswered.Load() {
		return
	}
	g.stopped.Store(true)
	if g.cancel != nil {
		g.cancel()
		// HTTP/2 looks at the context before it writes, so its shared connection is spared.
		if secure, is := conn.(*tls.Conn); is && secure.ConnectionState().NegotiatedProtocol == "h2" {
			return
		}
	}
	if conn != nil {
		_ = conn.Close()
	}
}

// finish releases the attempt's context once the response, if any, is done with.
func (g *resendGuard) finish(resp *http.Response) {
	switch {
	case g.cancel == nil:
	case resp == nil || resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols:
		g.cancel()
	default:
		body := resp.Body
		resp.Body = readCloser{body, func() error { defer g.cancel(); return body.Close() }}
	}
}
