package retry

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
)

// body supplies the same bytes to each attempt.
type body struct {
	// first is the first attempt's body, until that takes it.
	first io.ReadCloser
	// reopen is nil if there is no body, or one that can be sent only once.
	reopen func() (io.ReadCloser, error)
	once   bool

	// file is read in place. It is closed when the call and all its readers
	// are done, since net/http can still be writing after RoundTrip returns.
	file  io.Closer
	users atomic.Int32
}

type file interface {
	io.ReadCloser
	io.ReaderAt
	io.Seeker
}

func (b *body) prepare(req *http.Request, limit int64, single bool) error {
	b.first = req.Body
	switch {
	case req.Body == nil || req.Body == http.NoBody:
		return nil
	case req.GetBody != nil:
		b.reopen = req.GetBody
		return nil
	case single:
		b.once = true
		return nil
	}
	if source, ok := req.Body.(file); ok {
		// A pipe is a file too, but cannot seek.
		if offset, err := source.Seek(0, io.SeekCurrent); err == nil {
			b.readInPlace(source, offset)
			return nil
		}
	}
	if b.once = req.ContentLength > limit; b.once {
		return nil
	}
	return b.buffer(req, limit)
}

func (b *body) readInPlace(source file, offset int64) {
	b.first, b.file = nil, source
	b.users.Store(1)
	b.reopen = func() (io.ReadCloser, error) {
		b.users.Add(1)
		return readCloser{io.NewSectionReader(source, offset, math.MaxInt64), sync.OnceValue(b.leaveFile)}, nil
	}
}

func (b *body) leaveFile() error {
	if b.users.Add(-1) == 0 {
		return b.file.Close()
	}
	return nil
}

func (b *body) buffer(req *http.Request, limit int64) error {
	source := req.Body
	var start []byte
	read := make(chan error, 1)
	// On its own goroutine, because a body that stalls must not outlast the context.
	go func() {
		var err error
		start, err = io.ReadAll(io.LimitReader(source, min(limit, math.MaxInt64-1)+1))
		read <- err
	}()
	select {
	case <-req.Context().Done():
		return req.Context().Err()
	case err := <-read:
		if err != nil {
			return fmt.Errorf("reading the request body: %w", err)
		}
	}
	if b.once = int64(len(start)) > limit; b.once {
		b.first = readCloser{io.MultiReader(bytes.NewReader(start), source), source.Close}
		return nil
	}
	_ = source.Close()
	b.first = nil
	b.reopen = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(start)), nil }
	return nil
}

func (b *body) next() (io.ReadCloser, error) {
	if first := b.first; first != nil || b.reopen == nil {
		b.first = nil
		return first, nil
	}
	again, err := b.reopen()
	if err != nil {
		return nil, fmt.Errorf("rewinding the request body: %w", err)
	}
	return again, nil
}

func (b *body) finish() {
	if b.first != nil {
		_ = b.first.Close()
	}
	if b.file != nil {
		_ = b.leaveFile()
	}
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
