package testserver

import (
	"io"
	"maps"
	"math"
	"net/http"
	"strconv"
	"time"
)

type reply struct {
	status     int
	header     http.Header
	body       string
	lost, hang bool
}

func jsonReply(status int, body string) *reply {
	return &reply{status: status, header: http.Header{"Content-Type": {"application/json"}}, body: body}
}

func (r *reply) set(name string, value int) *reply {
	r.header.Set(name, strconv.Itoa(value))
	return r
}

func (r *reply) retryAfter() time.Duration {
	seconds, _ := strconv.ParseFloat(r.header.Get("Retry-After"), 64)
	return time.Duration(seconds * float64(time.Second))
}

func (r *reply) writeTo(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = io.WriteString(w, r.body)
}

// wholeSeconds rounds up, to at least one.
func wholeSeconds(d time.Duration) int { return max(1, int(math.Ceil(d.Seconds()))) }
