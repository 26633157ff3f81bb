// Package proxy forwards the calls of any program to one API, through the paced
// client. A call passes the guard, takes a place in the queue, has its body
// read to the end, and only then waits for the limit.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/httptext"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle"
)

const (
	priorityHeader = "Evenpace-Priority"
	outcomeHeader  = "Evenpace-Outcome"

	// flushDelay bounds the delay of a slow response that states its length. Any other is passed on at once.
	flushDelay = 50 * time.Millisecond
)

// Config describes a Proxy.
type Config struct {
	// To is the API's origin, and perhaps a path that every call goes under.
	To *url.URL
	// Header is put on every call, except a credential that the caller has sent itself.
	Header http.Header
	// Client is the paced client. It adds Query to each call, and gives idempotency keys the name KeyHeader.
	Client    *http.Client
	Query     string
	KeyHeader string
	Guard     Guard
	Owner     Owner
	Bounds    Bounds
	Log       *log.Logger
}

// Proxy answers the callers that Serve accepts.
type Proxy struct {
	config  Config
	queue   *queue
	orphans orphans
	// relay lacks only a Transport, which each call has of its own.
	relay httputil.ReverseProxy
	// credentials are the names in Config.Header that give way to a caller's own.
	credentials map[string]bool
	turnedAway  atomic.Int64
}

// New returns a Proxy.
func New(config Config) *Proxy {
	p := &Proxy{config: config, queue: newQueue(config.Bounds), orphans: orphans{keyHeader: config.KeyHeader}, credentials: map[string]bool{}}
	for name := range config.Header {
		p.credentials[name] = secret.NamesCredential(name)
	}
	p.relay = httputil.ReverseProxy{
		Rewrite: p.rewrite, ErrorHandler: p.fail, FlushInterval: flushDelay, BufferPool: &buffers{},
		// It would log only that an answer broke off, in words that can quote the API, and so a credential.
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return p
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	priority, denied := p.screen(r)
	if denied != nil {
		p.turnAway(w, r, denied)
		return
	}
	passage, ctx := p.newPassage(r)
	defer passage.cancel(nil)
	defer context.AfterFunc(r.Context(), passage.hungUp)()
	seat, denied := p.queue.enter(priority == throttle.Urgent, int64(len(r.RequestURI))+headerBytes(r.Header), func() {
		passage.cancel(errStopping)
		// A read of the request's body heeds no context.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now())
	})
	if denied != nil {
		p.turnAway(w, r, denied)
		return
	}
	defer seat.leave()

	r = r.WithContext(throttle.WithPriority(ctx, priority))
	discard, denied := holdBody(w, r, seat)
	defer discard()
	if denied != nil {
		seat.leave()
		p.turnAway(w, r, denied)
		return
	}
	seat.uploaded.Store(true)
	// Otherwise net/http would guess a type for a response that names none.
	w.Header()["Content-Type"] = nil
	// ReverseProxy panics to drop the connection when a response is cut short. The
	// caller must still get its status, or it could not tell that a write was applied.
	finished := false
	defer func() {
		if !finished {
			_ = http.NewResponseController(w).Flush()
		}
	}()
	relay := p.relay
	relay.Transport = passage
	relay.ServeHTTP(w, r)
	finished = true
}

var priorities = map[string]throttle.Priority{
	"": throttle.Normal, "normal": throttle.Normal, "urgent": throttle.Urgent, "background": throttle.Background,
}

// screen finds the calls that must not be forwarded at all.
func (p *Proxy) screen(r *http.Request) (throttle.Priority, *denial) {
	if denied := p.config.Guard.check(r); denied != nil {
		return 0, denied
	}
	if denied := p.config.Owner.check(r); denied != nil {
		return 0, denied
	}
	priority, known := priorities[strings.ToLower(r.Header.Get(priorityHeader))]
	switch {
	case !strings.HasPrefix(r.RequestURI, "/"):
		return 0, &denial{http.StatusBadRequest, "this proxy serves one API; use its address as the API's URL, not as HTTP_PROXY"}
	case r.Method == http.MethodTrace, r.Method == http.MethodConnect:
		return 0, &denial{http.StatusMethodNotAllowed, "TRACE and CONNECT are not forwarded"}
	case len(p.config.To.Path) > 1 && climbs(r.URL.Path):
		return 0, &denial{http.StatusBadRequest, "a path with .. in it could leave the one that --to names"}
	case !known:
		return 0, &denial{http.StatusBadRequest, priorityHeader + " must be urgent, normal or background"}
	}
	return priority, nil
}

func climbs(path string) bool {
	// Some servers take a backslash for a slash, and drop what follows a semicolon.
	return slices.Contains(strings.FieldsFunc(path, func(char rune) bool { return strings.ContainsRune(`/\;`, char) }), "..")
}

func (p *Proxy) rewrite(r *httputil.ProxyRequest) {
	// ReverseProxy drops the parameters that it cannot parse, such as those with a semicolon.
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	httptext.KeepEscapes(r.Out.URL)
	if prefix := p.config.Owner.prefix(); prefix != "" {
		setPath(r.Out.URL, strings.TrimPrefix(r.Out.URL.EscapedPath(), prefix))
	}
	r.SetURL(p.config.To)
	delete(r.Out.Header, priorityHeader)
	// The body is here already.
	delete(r.Out.Header, "Expect")
	for name, values := range p.config.Header {
		if name == "Host" {
			r.Out.Host = values[0]
		} else if !p.credentials[name] || r.Out.Header.Get(name) == "" {
			r.Out.Header[name] = values
		}
	}
}

func isStopping(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errStopping) }

// buffers spares each response the 32 KiB that ReverseProxy would allocate to copy it.
type buffers struct{ pool sync.Pool }

type buffer [32 << 10]byte

func (b *buffers) Get() []byte {
	if reused, ok := b.pool.Get().(*buffer); ok {
		return reused[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }
