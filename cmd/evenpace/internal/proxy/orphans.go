package proxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/repeat"
)

const (
	// longestKept holds a long completion or a batch of embeddings. allKept bounds the answers together.
	longestKept = 4 << 20
	allKept     = 64 << 20
)

var errNotKept = errors.New("the answer was cut short, or is too large to keep")

// orphans are the writes whose callers hung up before the answer. Each runs on
// for repeat.Window, so that the caller's retry gets its answer and is not sent.
// One that ends with no answer is the client's to remember, like any other.
type orphans struct {
	keyHeader string
	memory    repeat.Memory[*orphan]
	kept      atomic.Int64
}

type orphan struct {
	all      *orphans
	deadline time.Time
	// expiry ends the write and drops its answer. It is stopped while a retry waits.
	expiry *time.Timer

	// The fields below ended are set before it is closed.
	ended  chan struct{}
	answer *http.Response
	// lost is why an answer that came cannot be given.
	lost error
	size int64
}

// add lets a write run, which cancel ends. The caller must call end.
func (all *orphans) add(req *http.Request, cancel context.CancelCauseFunc) *orphan {
	o := &orphan{all: all, deadline: time.Now().Add(repeat.Window), ended: make(chan struct{})}
	o.expiry = time.AfterFunc(repeat.Window, func() {
		cancel(nil)
		<-o.ended
		o.release()
	})
	if write, repeatable := repeat.Identify(req, all.keyHeader, ""); repeatable {
		all.memory.Add(o, write)
	}
	return o
}

// end takes the write's answer, which is nil if there is none.
func (o *orphan) end(resp *http.Response) {
	defer close(o.ended)
	if resp == nil {
		return
	}
	defer resp.Body.Close()
	var body bytes.Buffer
	err := errNotKept
	// The body of a 101 is a connection, which nobody is left to use.
	if resp.StatusCode != http.StatusSwitchingProtocols && o.take(headerBytes(resp.Header)) {
		_, err = io.Copy(keeper{o, &body}, resp.Body)
	}
	if err != nil {
		o.release()
		o.lost = fmt.Errorf("%w, and the API has answered it with a %d; %w", call.ErrRepeat, resp.StatusCode, errNotKept)
		return
	}
	o.answer = &http.Response{
		StatusCode: resp.StatusCode, Header: resp.Header, Trailer: resp.Trailer, ContentLength: int64(body.Len()), Body: io.NopCloser(&body),
	}
}

func (o *orphan) take(bytes int64) bool {
	o.size += bytes
	return o.all.kept.Add(bytes) <= allKept
}

// release drops the answer, and gives back its room.
func (o *orphan) release() {
	o.all.kept.Add(-o.size)
	o.answer, o.size = nil, 0
}

// keeper takes room for an answer as it arrives.
type keeper struct {
	orphan *orphan
	body   *bytes.Buffer
}

func (k keeper) Write(piece []byte) (int, error) {
	if k.body.Len()+len(piece) > longestKept || !k.orphan.take(int64(len(piece))) {
		return 0, errNotKept
	}
	return k.body.Write(piece)
}

// replay waits for the orphan that req repeats, and returns its answer. It
// returns neither that nor an error if req is for the client to deal with.
func (all *orphans) replay(req *http.Request) (*http.Response, error) {
	if all.memory.Empty() {
		return nil, nil
	}
	write, repeatable := repeat.Identify(req, all.keyHeader, "")
	for repeatable {
		o, found := all.memory.Take(write)
		if !found {
			break
		}
		expired := !o.expiry.Stop()
		select {
		case <-o.ended:
		case <-req.Context().Done():
		}
		if expired {
			continue
		}
		if err := req.Context().Err(); err != nil {
			o.putBack(write)
			return nil, fmt.Errorf("%w: %w", call.ErrRepeat, err)
		} else if o.lost != nil {
			o.putBack(write)
			return nil, o.lost
		} else if answer := o.answer; answer != nil {
			o.release()
			return answer, nil
		}
	}
	return nil, nil
}

// putBack leaves the orphan for the next retry, in what remains of its time.
func (o *orphan) putBack(write repeat.Write) {
	o.expiry.Reset(time.Until(o.deadline))
	o.all.memory.Add(o, write)
}
