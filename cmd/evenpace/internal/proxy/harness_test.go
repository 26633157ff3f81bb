package proxy

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
)

// pipes is a listener whose connections are in memory, so that real HTTP runs in virtual time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipes() *pipes { return &pipes{conns: make(chan net.Conn), closed: make(chan struct{})} }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, &net.OpError{Op: "dial", Err: net.ErrClosed}
	}
}

const (
	testDrain     = 10 * time.Second
	answerTimeout = time.Minute
)

// setup is an API and the proxy before it. What is left zero is roomy.
type setup struct {
	api     http.HandlerFunc
	options []client.Option
	to      string
	header  http.Header
	guard   Guard
	owner   Owner
	query   string
	// timeout is --attempt-timeout.
	timeout time.Duration
	bounds  Bounds
}

type rig struct {
	t           *testing.T
	proxy       *Proxy
	front, back *pipes
	caller      *http.Transport
	logged      strings.Builder
	stop        context.CancelFunc
	stopped     chan struct{}

	mu      sync.Mutex
	arrived []string
}

// oneASecond makes every call but the first wait.
var oneASecond = []client.Option{client.WithRate(1, 1)}

func (s setup) run(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, front: newPipes(), back: newPipes(), stopped: make(chan struct{})}
		api := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			r.mu.Lock()
			r.arrived = append(r.arrived, req.RequestURI)
			r.mu.Unlock()
			if s.api != nil {
				s.api(w, req)
			} else {
				_, _ = io.Copy(io.Discard, req.Body)
			}
		})}
		go func() { _ = api.Serve(r.back) }()
		defer api.Close()

		base := &http.Transport{DialContext: r.back.dial, DisableCompression: true}
		paced, err := client.Wrap(&http.Client{Transport: upstream{base, s.timeout}}, s.options...)
		require.NoError(t, err)
		to, err := url.Parse(cmp.Or(s.to, "http://api.test"))
		require.NoError(t, err)
		r.proxy = New(Config{
			To: to, Header: s.header, Client: paced, Query: s.query, Owner: s.owner, KeyHeader: "Idempotency-Key", Guard: s.guard, Log: log.New(&r.logged, "", 0),
			Bounds: Bounds{cmp.Or(s.bounds.Calls, 1000), cmp.Or(s.bounds.Memory, 64<<20), cmp.Or(s.bounds.Disk, 64<<20)},
		})
		var ctx context.Context
		ctx, r.stop = context.WithCancel(t.Context())
		go func() {
			defer close(r.stopped)
			assert.NoError(t, r.proxy.Serve(ctx, r.front, testDrain))
		}()
		r.caller = &http.Transport{DialContext: r.front.dial}
		defer func() {
			r.stop()
			<-r.stopped
			time.Sleep(time.Hour)
			assert.Zero(t, r.proxy.queue.used(), "every call gives back what it took")
			assert.Zero(t, r.proxy.orphans.kept.Load())
		}()
		test(t, r)
	})
}

// reply is what a caller got. Its status is zero if that was an error.
type reply struct {
	status  int
	outcome string
	header  http.Header
	body    string
	took    time.Duration
}

// request takes headers as pairs of a name and a value.
func (r *rig) request(method, path string, body io.Reader, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(r.t.Context(), method, "http://127.0.0.1:8080"+path, body)
	assert.NoError(r.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req
}

func (r *rig) do(req *http.Request) reply {
	started := time.Now()
	resp, err := r.caller.RoundTrip(req)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header.Get(outcomeHeader), resp.Header, string(body), time.Since(started)}
}

func (r *rig) post(path, body string, headers ...string) reply {
	return r.do(r.request(http.MethodPost, path, strings.NewReader(body), headers...))
}

// giveUp posts as a caller that hangs up after a time.
func (r *rig) giveUp(after time.Duration, path, body string, headers ...string) reply {
	patience, cancel := context.WithTimeout(r.t.Context(), after)
	defer cancel()
	defer synctest.Wait()
	return r.do(r.request(http.MethodPost, path, strings.NewReader(body), headers...).WithContext(patience))
}

// dial sends text as it is, on a connection of its own.
func (r *rig) dial(text string) net.Conn {
	conn, err := r.front.dial(r.t.Context(), "", "")
	require.NoError(r.t, err)
	_, err = io.WriteString(conn, text)
	require.NoError(r.t, err)
	synctest.Wait()
	return conn
}

// queue returns once the call has been answered or is waiting.
func (r *rig) queue(req *http.Request) <-chan reply {
	answered := make(chan reply, 1)
	go func() { answered <- r.do(req) }()
	synctest.Wait()
	return answered
}

func (r *rig) queuePost(path, body string, headers ...string) <-chan reply {
	return r.queue(r.request(http.MethodPost, path, strings.NewReader(body), headers...))
}

// seen lists the requests that reached the API.
func (r *rig) seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.arrived
}

// bodies are of each kind that the proxy holds in a way of its own.
var bodies = map[string]func() io.Reader{
	"none":           func() io.Reader { return nil },
	"short":          func() io.Reader { return strings.NewReader(pattern(10)) },
	"short, chunked": func() io.Reader { return io.MultiReader(strings.NewReader(pattern(3 * firstPiece))) },
	"at the limit":   func() io.Reader { return io.MultiReader(strings.NewReader(pattern(longBody))) },
	"long":           func() io.Reader { return strings.NewReader(pattern(longBody + 1)) },
	"long, chunked":  func() io.Reader { return io.MultiReader(strings.NewReader(pattern(2 * longBody))) },
}

func pattern(size int) string { return strings.Repeat("0123456", size/7+1)[:size] }

// dialFullProxy connects, over a real socket, to a proxy whose queue has no room.
func dialFullProxy(t *testing.T, owner func(net.Listener) Owner) net.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := New(Config{KeyHeader: "Idempotency-Key", To: &url.URL{}, Owner: owner(listener)})
	go func() { _ = p.Serve(t.Context(), listener, time.Minute) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
