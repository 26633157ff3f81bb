package retry

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
)

// body supplies the same bytes to each attempt.
type body struct {
	// first is the first attempt's body, until that takes it.
	first io.ReadCloser
	// reopen gives a copy of the whole. It is nil if there is no body, or only a part is at hand.
	reopen func() (io.ReadCloser, error)
	// recording is set if the body cannot rewind.
	recording *recording

	// closeSource runs when the call and all its readers are done, since
	// net/http can still be writing after RoundTrip returns.
	closeSource func() error
	users       atomic.Int32
}

type file interface {
	io.ReaderAt
	io.Seeker
}

// prepare waits no longer than patience for the end of a body that cannot rewind.
func (b *body) prepare(req *http.Request, limit int64, patience time.Duration) error {
	if !call.HasBody(req) || req.GetBody != nil {
		if b.first = req.Body; call.HasBody(req) {
			b.reopen = req.GetBody
		}
		return nil
	}
	b.closeSource = sync.OnceValue(req.Body.Close)
	b.users.Store(1)
	if source, ok := req.Body.(file); ok {
		// A pipe is a file too, but cannot seek.
		if offset, err := source.Seek(0, io.SeekCurrent); err == nil {
			b.reopen = func() (io.ReadCloser, error) {
				return b.lend(io.NewSectionReader(source, offset, math.MaxInt64), func() {}), nil
			}
			return nil
		}
	}
	b.recording = record(req.Context(), req.Body, limit)
	switch end := b.recording.await(patience); {
	case errors.Is(end, io.EOF):
		_ = b.closeSource()
		b.reopen = b.recording.start
	case end != nil && !errors.Is(end, errTooLong):
		return fmt.Errorf("reading the request body: %w", end)
	}
	return nil
}

// lend keeps the source open until the reader is closed.
func (b *body) lend(reader io.Reader, stop func()) io.ReadCloser {
	b.users.Add(1)
	return readCloser{reader, sync.OnceFunc(func() { stop(); b.leave() })}
}

func (b *body) leave() {
	if b.users.Add(-1) == 0 {
		_ = b.closeSource()
	}
}

// flaw is why no other attempt can have the whole body, or nil.
func (b *body) flaw() error {
	if b.recording == nil {
		return nil
	}
	if _, _, end := b.recording.state(); !errors.Is(end, io.EOF) {
		return end
	}
	return nil
}

func (b *body) isFile() bool { return b.closeSource != nil && b.recording == nil }

func (b *body) tooLong() bool { return errors.Is(b.flaw(), errTooLong) }

func (b *body) next() (next io.ReadCloser, err error) {
	switch {
	case b.first != nil:
		next, b.first = b.first, nil
	case b.reopen != nil:
		if next, err = b.reopen(); err != nil {
			return nil, fmt.Errorf("rewinding the request body: %w", err)
		}
	case b.recording != nil:
		next = b.lend(b.recording.play())
	}
	return next, nil
}

func (b *body) finish() {
	if b.first != nil {
		_ = b.first.Close()
	}
	if b.closeSource != nil {
		b.leave()
	}
}

type readCloser struct {
	io.Reader
	close func()
}

func (r readCloser) Close() error { r.close(); return nil }
