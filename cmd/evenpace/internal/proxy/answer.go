package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/retry"
)

const (
	// retryAfter is short, because a place comes free with every answer and asking costs the API nothing.
	retryAfter = "1"
	// lingering bounds the time spent reading the body of a call that was turned away.
	lingering = 5 * time.Second
)

// denial is why the proxy itself turned a call away, before it could be sent.
type denial struct {
	status int
	reason string
}

func (d *denial) Error() string { return d.reason }

// failure is the body of every answer that is the proxy's own.
type failure struct {
	Outcome retry.Outcome `json:"outcome"`
	Key     string        `json:"key,omitempty"`
	Message string        `json:"message"`
}

func (p *Proxy) answer(w http.ResponseWriter, status int, f failure) {
	f.Message = "evenpace: " + f.Message
	body, _ := json.Marshal(f)
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)+1))
	header.Set(outcomeHeader, string(f.Outcome))
	if f.Outcome == retry.Unknown {
		// OpenAI's and Anthropic's SDKs obey it, and others that are generated as theirs are.
		header.Set("X-Should-Retry", "false")
	}
	if f.Key != "" {
		header.Set(p.config.KeyHeader, f.Key)
	}
	if status == http.StatusServiceUnavailable && header.Get("Retry-After") == "" {
		header.Set("Retry-After", retryAfter)
	}
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
}

func (p *Proxy) turnAway(w http.ResponseWriter, r *http.Request, denied *denial) {
	p.turnedAway.Add(1)
	stopWatching(r)
	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
		_ = control.EnableFullDuplex()
	}
	p.answer(w, denied.status, failure{retry.NotSent, r.Header.Get(p.config.KeyHeader), denied.reason})
	// Many clients read no answer until they have written their whole body. If
	// the connection closed first, they could not tell that nothing was sent.
	if r.ContentLength != 0 && control.Flush() == nil && control.SetReadDeadline(time.Now().Add(lingering)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// fail answers a call for which the client has no response to give.
func (p *Proxy) fail(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, errKept) {
		panic(http.ErrAbortHandler)
	}
	f := failure{retry.Unknown, r.Header.Get(p.config.KeyHeader), string(secret.Scrub([]byte(err.Error()), r))}
	if ended, ok := errors.AsType[*retry.Error](err); ok {
		f.Key = ended.Key
	}
	if errors.Is(err, retry.ErrNotSent) {
		f.Outcome = retry.NotSent
	}
	// Only an unsent call gets a 503, which many clients take as leave to try again.
	status := http.StatusBadGateway
	switch shut, isShut := errors.AsType[call.Shut](err); {
	case f.Outcome == retry.NotSent && isShut:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(shut.Reopens)/time.Second)+1))
	case f.Outcome == retry.NotSent && (isStopping(r.Context()) || errors.Is(err, call.ErrShutDown)):
		status, f.Message = stopping.status, stopping.reason
	case isStopping(r.Context()):
		f.Message = "the proxy stopped before the API answered"
	case errors.Is(r.Context().Err(), context.Canceled):
		f.Message = "the caller hung up"
	case call.IsTimeout(err):
		status = http.StatusGatewayTimeout
	}
	if f.Outcome == retry.Unknown && !call.IsRead(r.Method) && !errors.Is(err, call.ErrRepeat) {
		// The caller may be gone. The cause is left out: it can quote the API, and so a credential.
		p.config.Log.Printf("A %s with the idempotency key %.100q was sent, and its result is unknown.", r.Method, f.Key)
	}
	p.answer(w, status, f)
}
