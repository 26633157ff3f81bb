package batch

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/evenpace-go/evenpace/batch/internal/eventstream"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/scratch"
	"github.com/evenpace-go/evenpace/internal/verdict"
)

const (
	// maxResponse is the most of a response that is kept.
	maxResponse = 1 << 20
	// maskMargin is masked past what is kept, so that a credential across the cut is still found.
	maskMargin = 64 << 10

	// A response over smallAnswer arrives on disk, and only largeAtOnce of them are
	// in memory together. So memory is bounded without holding up any connection.
	smallAnswer = 64 << 10
	largeAtOnce = 4
)

func (f *flight) receive(resp *http.Response) *verdict.Answer {
	defer resp.Body.Close()
	a := verdict.Answer{Status: resp.StatusCode, Header: resp.Header}
	switch {
	case a.Status < http.StatusOK:
		// After a 101 the body is the connection itself, which no timeout covers.
	case eventstream.Is(resp.Header):
		var events eventstream.Watcher
		var readErr error
		a = verdict.Read(resp, resp.Body, verdict.MaxAnswer, func(decoded io.Reader, limit int) (start []byte, _ error) {
			// It is followed to its end, however long.
			start, readErr = f.readBody(io.TeeReader(decoded, &events), limit-1, true)
			return start, readErr
		})
		if flaw := events.Flaw(readErr); flaw != "" {
			a.Flaw = "the event stream " + flaw
		}
	default:
		a = verdict.Read(resp, resp.Body, verdict.MaxAnswer, func(decoded io.Reader, limit int) ([]byte, error) {
			return f.readBody(decoded, limit, false)
		})
	}
	if state := call.StateFrom(resp.Request.Context()); state != nil {
		a.Verdict = state.Verdict
	}
	a.Request = verdict.RequestOf(resp)
	a.Packed = f.packed
	return &a
}

// readBody returns up to limit bytes. With drain it reads on to the end.
func (f *flight) readBody(source io.Reader, limit int, drain bool) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(source, smallAnswer))
	if err != nil || len(start) < smallAnswer {
		return start, err
	}
	spool, err := scratch.NewFile(f.run.dir)
	if err != nil {
		return start, err
	}
	defer spool.Close()
	if _, err := spool.Write(start); err != nil {
		return start, err
	}
	more, err := io.Copy(spool, io.LimitReader(source, int64(limit-smallAnswer)))
	if err == nil && drain {
		_, err = io.Copy(io.Discard, source)
	}
	f.run.large <- struct{}{}
	f.holdsLarge = true
	body := make([]byte, smallAnswer+more)
	read, unread := spool.ReadAt(body, 0)
	return body[:read], cmp.Or(err, unread)
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}
