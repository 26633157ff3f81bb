package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

// mostEarly is how much a caller may send ahead while its call has no answer.
const mostEarly = 64 << 10

var errTooEarly = errors.New("the caller sent too much before it was answered")

// caller is a caller's connection.
//
// net/http learns of a hang-up from a read of one byte, which it leaves waiting
// while a call is served. If a byte comes instead, such as a stray line end or a
// second request, it stops looking. So such a read is kept waiting here, and
// what arrives is put by for later.
type caller struct {
	net.Conn
	watching atomic.Bool
	early    []byte
	// isOwner caches the guard's finding.
	isOwner bool
}

func (c *caller) Read(into []byte) (int, error) {
	for len(into) == 1 && c.watching.Load() {
		n, err := c.Conn.Read(into)
		if c.early = append(c.early, into[:n]...); err != nil {
			return 0, err
		} else if len(c.early) > mostEarly {
			return 0, errTooEarly
		}
	}
	if len(c.early) == 0 {
		return c.Conn.Read(into)
	}
	n := copy(into, c.early)
	c.early = c.early[n:]
	return n, nil
}

// CloseWrite lets net/http end a connection without losing the last answer.
func (c *caller) CloseWrite() error {
	if tcp, is := c.Conn.(*net.TCPConn); is {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

type callers struct{ net.Listener }

func (l callers) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &caller{Conn: conn}, nil
}

type callerKey struct{}

// serveCallers is server.Serve, with each connection a caller.
func serveCallers(server *http.Server, listener net.Listener) error {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, callerKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		conn.(*caller).watching.Store(state == http.StateActive)
	}
	return server.Serve(callers{listener})
}

func callerOf(r *http.Request) *caller { return r.Context().Value(callerKey{}).(*caller) }

// stopWatching is for when an answer begins, after which the caller may send as much as it likes.
func stopWatching(r *http.Request) { callerOf(r).watching.Store(false) }
