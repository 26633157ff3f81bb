package proxy

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
)

// deafListener's connections never show a hang-up to net/http, as if it were yet to be given a turn.
type deafListener struct {
	net.Listener
	over <-chan struct{}
}

type deafConn struct {
	*net.TCPConn
	over <-chan struct{}
}

func (l deafListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return deafConn{conn.(*net.TCPConn), l.over}, nil
}

func (c deafConn) Read(into []byte) (int, error) {
	n, err := c.TCPConn.Read(into)
	if err == io.EOF { //nolint:errorlint // A socket's EOF is never wrapped.
		<-c.over
	}
	return n, err
}

// heldAPI keeps its first call waiting until release.
type heldAPI struct {
	calls            atomic.Int64
	arrived, release chan struct{}
}

func (a *heldAPI) RoundTrip(req *http.Request) (*http.Response, error) {
	if a.calls.Add(1) == 1 {
		close(a.arrived)
		<-a.release
	}
	return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}

func TestARetryDoesNotOvertakeItsCallersHangUp(t *testing.T) {
	api := &heldAPI{arrived: make(chan struct{}), release: make(chan struct{})}
	paced, err := client.Wrap(&http.Client{Transport: api})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := New(Config{
		To: &url.URL{Scheme: "http", Host: "api.test"}, Client: paced, KeyHeader: "Idempotency-Key",
		Bounds: Bounds{9, 1 << 20, 1 << 20}, Log: log.New(io.Discard, "", 0),
	})
	go func() { _ = p.Serve(t.Context(), deafListener{listener, t.Context().Done()}, 0) }()
	post := func(path string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path)
		return conn
	}
	outcomeOf := func(conn net.Conn) string {
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.Header.Get(outcomeHeader)
	}
	first := post("/pay")
	<-api.arrived
	require.NoError(t, first.Close())
	retry := post("/pay")
	// Once another write is through, the first must be known for abandoned.
	require.Empty(t, outcomeOf(post("/other")))
	close(api.release)
	require.Equal(t, "replayed", outcomeOf(retry))
}
