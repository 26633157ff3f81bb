package retry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

var (
	errTooLong      = errors.New("the request body is too long to be sent again")
	errStillWritten = errors.New("the request body is still being written")
)

// recording keeps the start of a body that cannot rewind. It reads on a
// goroutine of its own, so an attempt can leave while the body is still being
// written, as in a two-way stream, and the next can begin again.
type recording struct {
	ctx    context.Context
	source io.Reader

	mu   sync.Mutex
	kept []byte
	// end is why the recording stopped: io.EOF, errTooLong or the source's error.
	end error
	// grown is closed and replaced at each change to kept or end.
	grown chan struct{}
	// latest is the one playback that may read on from the source, and passed says that one has.
	latest *playback
	passed bool
}

func record(ctx context.Context, source io.Reader, limit int64) *recording {
	r := &recording{ctx: ctx, source: source, grown: make(chan struct{})}
	go func() {
		var kept []byte
		for end := error(nil); end == nil; {
			kept = slices.Grow(kept, bytes.MinRead)
			// One byte past the limit shows that there is more.
			room := 1 + int(min(int64(cap(kept)-1), limit)) - len(kept)
			var n int
			n, end = source.Read(kept[len(kept):][:room])
			if kept = kept[:len(kept)+n]; end == nil && int64(len(kept)) > limit {
				end = errTooLong
			} else if end != io.EOF && errors.Is(end, io.EOF) { //nolint:errorlint // A wrapped EOF is a body that is cut short.
				end = io.ErrUnexpectedEOF
			}
			r.mu.Lock()
			close(r.grown)
			r.kept, r.end, r.grown = kept, end, make(chan struct{})
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *recording) state() (kept []byte, grown <-chan struct{}, end error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kept, r.grown, r.end
}

// await returns why the recording stopped, or nil if it is still going after patience.
func (r *recording) await(patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		_, grown, end := r.state()
		if end != nil {
			return end
		}
		select {
		case <-grown:
		case <-timer.C:
			return nil
		case <-r.ctx.Done():
			return r.ctx.Err()
		}
	}
}

// start returns all that a finished recording kept.
func (r *recording) start() (io.ReadCloser, error) {
	kept, _, end := r.state()
	if !errors.Is(end, io.EOF) && !errors.Is(end, errTooLong) {
		return nil, cmp.Or(end, errStillWritten)
	}
	return io.NopCloser(bytes.NewReader(kept)), nil
}

// play returns the body from its start. stop ends a Read that is waiting for more.
func (r *recording) play() (_ io.Reader, stop func()) {
	ctx, stop := context.WithCancel(r.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &playback{recording: r, ctx: ctx}
	if !r.passed {
		r.latest = p
	}
	return p, stop
}

type playback struct {
	*recording
	ctx    context.Context
	offset int
}

func (p *playback) Read(into []byte) (int, error) {
	for {
		kept, grown, end := p.state()
		switch {
		case p.offset < len(kept):
			n := copy(into, kept[p.offset:])
			p.offset += n
			return n, nil
		case errors.Is(end, errTooLong) && p.pass():
			return p.source.Read(into)
		case end != nil:
			return 0, end
		}
		select {
		case <-grown:
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		}
	}
}

// pass says whether p may have what follows the recording.
func (p *playback) pass() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passed = p.passed || p.latest == p
	return p.latest == p
}
