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
	// maxAnswer is the most that is read, where outcomes depend on the body.
	maxAnswer = 8 << 20
	// maskMargin is read past what is kept, so that a credential across the cut is still found.
	maskMargin = 16 << 10

	// A response over smallAnswer arrives on disk, and only largeAtOnce of them are
	// in memory together. So memory is bounded without holding up any connection.
	smallAnswer = 64 << 10
	largeAtOnce = 4
)

// answer is a response, read.
type answer struct {
	status  int
	header  http.Header
	verdict verdict.Verdict
	body    []byte
	// incomplete says why body is not all that the server meant to send, if it is not.
	incomplete string
	stream     bool
	// brokenStream says how an event stream went wrong, if it did.
	brokenStream string
}

const cutShort = "was cut short"

func (f *flight) receive(resp *http.Response) answer {
	defer resp.Body.Close()
	a := answer{status: resp.StatusCode, header: resp.Header, verdict: verdict.Verdict{Kind: verdict.Answered}}
	if state := call.StateFrom(resp.Request.Context()); state != nil {
		a.verdict = state.Verdict
	}
	// After a 101 the body is the connection itself, which no timeout covers.
	if a.status < http.StatusOK {
		return a
	}
	limit := maxResponse + maskMargin
	if f.packed || f.run.config.Check != nil {
		limit = maxAnswer
	}
	var source io.Reader = resp.Body
	var events eventstream.Watcher
	if a.stream = eventstream.Is(resp.Header); a.stream {
		source = io.TeeReader(source, &events)
	}
	var err error
	a.body, err = f.readBody(source, limit+1, a.stream)
	switch {
	case err != nil:
		a.incomplete = cutShort
	case len(a.body) > limit:
		a.incomplete = fmt.Sprintf("is over %d MiB", limit>>20)
	}
	if a.stream {
		a.brokenStream = events.Flaw(err)
	}
	return a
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
