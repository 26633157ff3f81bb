package verdict

import (
	"bytes"
	"io"
	"net/http"
	"time"
)

const (
	// MaxPeek is the most of a body that is read ahead of the caller.
	MaxPeek = 64 << 10
	// peekTime keeps a body that never ends from holding up the call.
	peekTime = 2 * time.Second
)

// Peek returns the start of the body and leaves resp.Body as if unread. If
// that is the whole of it, the connection is released.
func Peek(resp *http.Response) (start []byte, whole bool) {
	body, again := resp.Body.(*peeked)
	if !again {
		body = &peeked{source: resp.Body, done: make(chan struct{})}
		resp.Body = body
		go body.fill()
		timer := time.NewTimer(peekTime)
		defer timer.Stop()
		select {
		case <-body.done:
		case <-timer.C:
		}
	}
	select {
	case <-body.done:
		return body.start, body.whole
	default:
		return nil, false
	}
}

type peeked struct {
	source io.ReadCloser
	done   chan struct{}

	start  []byte
	whole  bool
	unread *bytes.Reader
	err    error
}

func (p *peeked) fill() {
	defer close(p.done)
	p.start, p.err = io.ReadAll(io.LimitReader(p.source, MaxPeek))
	p.unread = bytes.NewReader(p.start)
	if p.err == nil && len(p.start) < MaxPeek {
		p.whole, p.err = true, io.EOF
		_ = p.source.Close()
	}
}

func (p *peeked) Read(into []byte) (int, error) {
	<-p.done
	switch {
	case p.unread.Len() > 0:
		return p.unread.Read(into)
	case p.err != nil:
		return 0, p.err
	}
	return p.source.Read(into)
}

func (p *peeked) Close() error {
	select {
	case <-p.done:
		if p.whole {
			return nil
		}
	default:
	}
	return p.source.Close()
}
