package verdict

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// MaxPeek is the most of a body that is read ahead of the caller, unless a provider needs more.
	MaxPeek = 64 << 10
	// peekTime keeps a body that never ends from holding up the call.
	peekTime = 2 * time.Second
	// streamTime is how long a success of unknown length may go on after its
	// first bytes before it is taken for a stream and left to the caller.
	streamTime = 100 * time.Millisecond
	// firstChunk holds most refusals in one read.
	firstChunk = 1024
)

// streamTypes begin the media types whose parts are meant to be used as they arrive.
var streamTypes = []string{
	"text/event-stream", "application/x-ndjson", "application/ndjson", "application/jsonl", "application/json-seq",
	"application/grpc", "application/connect+", "application/vnd.amazon.eventstream", "multipart/", "audio/", "video/",
}

// Peek returns the start of the body as it was sent, and leaves resp.Body as if
// unread. If that is the whole of it, the connection is released.
func Peek(resp *http.Response) (start []byte, whole bool) {
	body := peek(resp, MaxPeek, peekTime, false)
	body.release()
	return body.start[:min(len(body.start), MaxPeek)], body.whole()
}

// contentToJudge returns up to bound bytes of the body, decoded. It leaves a stream alone.
func contentToJudge(resp *http.Response, bound int) []byte {
	if resp.Body == http.NoBody || resp.StatusCode < http.StatusOK || isStream(resp.Header) && resp.StatusCode < http.StatusBadRequest {
		return nil
	}
	answer, body := glimpse(resp, bound, peekTime)
	body.release()
	return answer.Body
}

// Glimpse is [Read] for a body that is the caller's: it leaves resp.Body as if
// unread, and stops at bound, after patience, or where a success goes on like a stream.
func Glimpse(resp *http.Response, bound int, patience time.Duration) Answer {
	answer, _ := glimpse(resp, bound, patience)
	return answer
}

func glimpse(resp *http.Response, bound int, patience time.Duration) (Answer, *peeked) {
	mayStream := resp.StatusCode < http.StatusBadRequest && resp.ContentLength <= 0 && encodingOf(resp.Header) == ""
	body := peek(resp, bound, patience, mayStream)
	answer := Read(resp, bytes.NewReader(body.start), bound, readUpTo)
	switch {
	case body.err == nil, answer.Long, body.wasTaken(resp):
		answer.Flaw, answer.Long, answer.start = "", answer.Long || len(body.start) >= bound, true
	case !body.whole():
		answer.Flaw = CutShort
	}
	return answer, body
}

// wasTaken says that the caller had already closed the body, or read from it.
func (p *peeked) wasTaken(resp *http.Response) bool {
	if p.whole() {
		return int64(len(p.start)) < resp.ContentLength
	}
	// net/http exports none of its errors for this.
	text := p.err.Error()
	return p.closed.Load() || strings.Contains(text, "closed") && strings.Contains(text, "body")
}

func isStream(header http.Header) bool {
	mediaType := mediaTypeOf(header)
	return slices.ContainsFunc(streamTypes, func(prefix string) bool { return strings.HasPrefix(mediaType, prefix) })
}

func peek(resp *http.Response, bound int, patience time.Duration, mayStream bool) *peeked {
	body, again := resp.Body.(*peeked)
	if !again {
		body = &peeked{source: resp.Body}
		resp.Body = body
	}
	body.fill(bound, patience, mayStream)
	return body
}

// peeked is a body whose start has been read ahead.
type peeked struct {
	source io.ReadCloser
	closed atomic.Bool

	start []byte
	// given is how much of start the caller has read, and err is what follows start.
	given int
	err   error
	// pending is a read of source that is under way.
	pending chan chunk
	// leftAlone says that nothing more is read ahead: the body was too slow, or the caller is past start.
	leftAlone bool
}

type chunk struct {
	bytes []byte
	err   error
}

func (p *peeked) whole() bool { return errors.Is(p.err, io.EOF) }

func (p *peeked) fill(bound int, patience time.Duration, mayStream bool) {
	if p.leftAlone || p.err != nil || len(p.start) >= bound {
		return
	}
	timeUp := time.After(patience)
	var streaming <-chan time.Time
	for !p.leftAlone && p.err == nil && len(p.start) < bound {
		if p.pending == nil {
			p.readAhead(min(max(firstChunk, len(p.start)), bound-len(p.start)))
		}
		select {
		case next := <-p.pending:
			if p.take(next); mayStream && streaming == nil {
				streaming = time.After(streamTime)
			}
		case <-streaming:
			// Half an object is of no use to the caller yet, and may be half a refusal.
			p.leftAlone = !isUnfinishedObject(p.start)
		case <-timeUp:
			p.leftAlone = true
		}
	}
}

// release frees the connection of a body that has been read to its end.
func (p *peeked) release() {
	if p.whole() {
		_ = p.Close()
	}
}

func (p *peeked) readAhead(size int) {
	pending := make(chan chunk, 1)
	p.pending = pending
	go func() {
		into := make([]byte, size)
		count, err := io.ReadAtLeast(p.source, into, 1)
		pending <- chunk{into[:count], err}
	}()
}

func (p *peeked) take(next chunk) {
	p.start, p.err, p.pending = append(p.start, next.bytes...), next.err, nil
}

func isUnfinishedObject(start []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) &&
		errors.Is(json.NewDecoder(bytes.NewReader(start)).Decode(&struct{}{}), io.ErrUnexpectedEOF)
}

func (p *peeked) Read(into []byte) (int, error) {
	if p.given == len(p.start) && p.pending != nil {
		p.take(<-p.pending)
	}
	if p.given < len(p.start) {
		count := copy(into, p.start[p.given:])
		p.given += count
		return count, nil
	}
	if p.err != nil {
		return 0, p.err
	}
	p.leftAlone = true
	return p.source.Read(into)
}

func (p *peeked) Close() error {
	if p.closed.Swap(true) {
		return nil
	}
	return p.source.Close()
}
