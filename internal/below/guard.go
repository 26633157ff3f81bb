package below

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"hash/maphash"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/repeat"
)

var errResendStopped = errors.New("the base transport was stopped from sending the write again")

// sendOnce watches the wire for a resend, which it cuts off.
func sendOnce(base http.RoundTripper, req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(req.Context())
	g := &guard{cancel: cancel, bodiless: !call.HasBody(req)}
	resp, err := sendTraced(ctx, cancel, base, req, &httptrace.ClientTrace{
		GotConn: g.gotConn, WroteHeaderField: g.wroteField, WroteHeaders: g.wroteHeaders, GotFirstResponseByte: g.gotAnswer,
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil && g.stopped {
		err = errResendStopped
	}
	return resp, err
}

// sendTraced sends req under ctx, which it cancels once the response is done with.
func sendTraced(ctx context.Context, cancel context.CancelFunc, base http.RoundTripper, req *http.Request, trace *httptrace.ClientTrace) (*http.Response, error) {
	resp, err := base.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil || resp == nil || resp.Body == nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		cancel()
	} else {
		resp.Body = &cancelling{resp.Body, cancel}
	}
	return resp, err
}

// guard knows a resend in two ways: it takes a connection while a request is
// unanswered, or it has the headers of the request before it. A transport that
// fetches a token, or renews one after a 401, does neither.
type guard struct {
	cancel   context.CancelFunc
	bodiless bool

	mu                  sync.Mutex
	conn                net.Conn
	unanswered, stopped bool
	// headers and previous are sums of hashes, which no order of the fields changes.
	headers, previous uint64
}

var seed = maphash.MakeSeed()

func (g *guard) gotConn(info httptrace.GotConnInfo) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conn, g.previous, g.headers = info.Conn, cmp.Or(g.headers, g.previous), 0
	if g.unanswered {
		g.stop()
	}
}

func (g *guard) wroteField(name string, values []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	// Not in wroteHeaders, which a quick answer can overtake.
	g.unanswered = true
	if name = strings.ToLower(name); !repeat.ChangesEachAttempt(name) {
		g.headers += maphash.Comparable(seed, [2]string{name, strings.Join(values, "\n")})
	}
	// Over HTTP/2 these headers are the whole write, and only closing the connection holds them back.
	if g.bodiless && g.headers == g.previous && g.headers != 0 && g.sharesConn() {
		g.stop()
		_ = g.conn.Close()
	}
}

func (g *guard) wroteHeaders() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.headers == g.previous && g.headers != 0 {
		g.stop()
	}
}

func (g *guard) gotAnswer() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unanswered = false
}

// stop acts before the request is whole: HTTP/1 has not yet flushed it, and
// HTTP/2 looks at the context before the headers and again before the body.
func (g *guard) stop() {
	g.stopped = true
	g.cancel()
	if !g.sharesConn() && g.conn != nil {
		_ = g.conn.Close()
	}
}

func (g *guard) sharesConn() bool {
	secure, isTLS := g.conn.(*tls.Conn)
	return isTLS && secure.ConnectionState().NegotiatedProtocol == "h2"
}

type cancelling struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c *cancelling) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}
