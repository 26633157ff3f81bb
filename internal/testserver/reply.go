package testserver

import (
	"context"
	"io"
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

type reply struct {
	status int
	header http.Header
	body   string
	// work comes before the headers, and finish runs at its end.
	work   time.Duration
	finish func()
	// parts follow the headers, in place of the body.
	parts      []part
	lost, hang bool
}

// part is a piece of a streamed body, and the pause before it.
type part struct {
	after time.Duration
	text  string
}

func jsonReply(status int, body string) *reply {
	return &reply{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: body}
}

func (r *reply) set(name string, value int) *reply { return r.say(name, strconv.Itoa(value)) }

func (r *reply) say(name, value string) *reply {
	r.header.Set(name, value)
	return r
}

func (r *reply) retryAfter() time.Duration {
	if exact := r.header["Retry-After-Ms"]; exact != nil {
		milliseconds, _ := strconv.ParseFloat(exact[0], 64)
		return seconds(milliseconds / 1000)
	}
	if stated := r.header["Retry-After"]; stated != nil {
		wait, _ := strconv.ParseFloat(stated[0], 64)
		return seconds(wait)
	}
	return 0
}

func (r *reply) writeTo(ctx context.Context, w http.ResponseWriter) {
	direct, isDirect := w.(*recorder)
	if isDirect && direct.response.Header == nil {
		direct.response.Header = r.header
	} else {
		maps.Copy(w.Header(), r.header)
	}
	w.WriteHeader(r.status)
	switch {
	case r.parts == nil:
		_, _ = io.WriteString(w, r.body)
	case isDirect:
		direct.response.Body = &stream{ctx: ctx, parts: r.parts, due: time.Now()}
	default:
		for _, p := range r.parts {
			_ = http.NewResponseController(w).Flush()
			if !pause(ctx, p.after) {
				return
			}
			_, _ = io.WriteString(w, p.text)
		}
	}
}

// stream gives each part when it is due.
type stream struct {
	ctx    context.Context
	parts  []part
	due    time.Time
	unread string
}

func (s *stream) Read(p []byte) (int, error) {
	if s.unread == "" {
		if len(s.parts) == 0 {
			return 0, io.EOF
		}
		if s.due = s.due.Add(s.parts[0].after); !pause(s.ctx, time.Until(s.due)) {
			return 0, s.ctx.Err()
		}
		s.unread, s.parts = s.parts[0].text, s.parts[1:]
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Close() error { return nil }

// dateLine formats the Date header once for each second.
type dateLine struct {
	unix int64
	text string
}

func (d *dateLine) at(now time.Time) []string {
	if now.Unix() != d.unix {
		d.unix, d.text = now.Unix(), now.UTC().Format(http.TimeFormat)
	}
	return []string{d.text}
}

// wholeSeconds rounds up, to at least one.
func wholeSeconds(d time.Duration) int { return max(1, int(math.Ceil(d.Seconds()))) }

// unixAfter is the first whole second that is not before the moment.
func unixAfter(moment time.Time) int { return int(moment.Add(time.Second - 1).Unix()) }
