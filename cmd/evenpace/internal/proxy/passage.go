package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
)

// errKept ends the handler of a caller that hung up before its answer came.
var errKept = errors.New("the caller has gone")

// passage is one call's way through the client. A caller that hangs up ends
// it, unless it is a write that has left and has no answer yet.
type passage struct {
	proxy *Proxy
	// incoming is the caller's request. Its context ends when the caller hangs up.
	incoming *http.Request
	cancel   context.CancelCauseFunc
	watch    call.Watch
	// ended is closed when a POST or PATCH has its result.
	ended chan struct{}

	mu       sync.Mutex
	outgoing *http.Request
	// exposed says that the call is a write, and that an attempt awaits its answer.
	exposed bool
	orphan  *orphan
}

// newPassage also returns the context of the call, which outlasts the caller's.
func (p *Proxy) newPassage(incoming *http.Request) (*passage, context.Context) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(incoming.Context()))
	s := &passage{proxy: p, incoming: incoming, cancel: cancel}
	s.watch = call.Watch{BeforeSend: s.beforeSend, Retrying: s.retrying}
	return s, call.WithWatch(ctx, &s.watch)
}

func (s *passage) RoundTrip(req *http.Request) (*http.Response, error) {
	defer stopWatching(s.incoming)
	if call.NeedsKey(req.Method) {
		noticeHangups()
		s.ended = make(chan struct{})
		defer close(s.ended)
		defer watchCaller(s)()
	}
	resp, err := s.proxy.orphans.replay(req)
	replayed := resp != nil
	if !replayed && err == nil {
		resp, err = s.send(req)
	}
	if err != nil {
		return nil, err
	}
	// The outcome is for this proxy alone to give.
	if delete(resp.Header, outcomeHeader); replayed {
		resp.Header.Set(outcomeHeader, "replayed")
	}
	s.proxy.relink(resp.Header, req.URL, s.incoming.Host)
	return resp, nil
}

func (s *passage) send(req *http.Request) (*http.Response, error) {
	s.outgoing = req // read only once the call is exposed, which takes the lock
	config := &s.proxy.config
	resp, err := config.Client.Transport.RoundTrip(req)
	key := ""
	if err == nil && resp.Request != nil {
		if key = call.HeaderValue(resp.Request.Header, config.KeyHeader); key != "" && resp.Header.Get(config.KeyHeader) == "" {
			resp.Header.Set(config.KeyHeader, key)
		}
	}
	if s.incoming.Context().Err() != nil {
		s.hungUp()
	}
	s.mu.Lock()
	s.exposed = false
	orphan := s.orphan
	s.mu.Unlock()
	if orphan == nil {
		return resp, err
	}
	if orphan.end(resp); err != nil {
		return nil, err
	}
	config.Log.Printf("A %s with the idempotency key %.100q drew a %d after its caller had hung up.", req.Method, key, resp.StatusCode)
	return nil, errKept
}

// hungUp may be called twice.
func (s *passage) hungUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.orphan != nil:
	case s.exposed:
		s.orphan = s.proxy.orphans.add(s.outgoing, s.cancel)
	default:
		s.cancel(nil)
	}
}

// abandon is hungUp, and returns once a retry would find what the write has left behind.
func (s *passage) abandon() {
	s.hungUp()
	s.mu.Lock()
	runsOn := s.orphan != nil
	s.mu.Unlock()
	if !runsOn {
		<-s.ended
	}
}

func (s *passage) beforeSend() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.incoming.Context().Err()
	s.exposed = err == nil && !call.IsRead(s.incoming.Method)
	return err
}

func (s *passage) retrying(bool, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.exposed = false; s.orphan != nil {
		s.cancel(nil)
	}
}
