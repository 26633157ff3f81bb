// Package eventstream tells whether a stream of server-sent events ended well.
// Its status is sent before the work is done, so only its end can say.
package eventstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"regexp"
	"strings"
)

// maxLine is how much of each line is looked at. An error event is far shorter.
const maxLine = 4 << 10

// Is says whether a response with this header is an event stream.
func Is(header http.Header) bool {
	contentType := header.Get("Content-Type")
	if len(contentType) < len("text/event-stream") {
		return false
	}
	media, _, _ := mime.ParseMediaType(contentType)
	return media == "text/event-stream"
}

// Watcher is an io.Writer that follows a stream, in constant memory.
type Watcher struct {
	line []byte
	// current is the event being read, and last the latest that was more than a goodbye.
	current, last event
	// closer matches the event that the stream has promised and not yet sent.
	closer  *regexp.Regexp
	started bool
}

type event struct{ name, data string }

// protocols are the streams that promise a closing event, each known by its first
// one. The quotes keep a pattern from matching what a model wrote, where they are escaped.
var protocols = []struct{ opener, closer *regexp.Regexp }{
	{regexp.MustCompile(`^message_start |"type": ?"message_start"`), regexp.MustCompile(`^message_stop |"type": ?"message_stop"`)},
	{regexp.MustCompile(`"object": ?"chat\.completion\.chunk"`), regexp.MustCompile(`^ \[DONE\]$|"finish_reason": ?"`)},
	{regexp.MustCompile(`"type": ?"response\.created"`), regexp.MustCompile(`"type": ?"response\.(completed|incomplete)"`)},
}

func (w *Watcher) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		w.line = append(w.line, part[:min(len(part), maxLine-len(w.line))]...)
		if part[len(part)-1] == '\n' {
			w.endLine()
		}
	}
	return len(p), nil
}

func (w *Watcher) endLine() {
	line := string(bytes.TrimRight(w.line, "\r\n"))
	w.line = w.line[:0]
	switch field, value, _ := strings.Cut(line, ":"); {
	case line == "":
		w.endEvent()
	case field == "event":
		w.current.name = strings.TrimSpace(value)
	case field == "data" && len(w.current.data) < maxLine:
		w.current.data += strings.TrimSpace(value)
	}
}

func (w *Watcher) endEvent() {
	e := w.current
	if w.current = (event{}); e == (event{}) {
		return
	}
	text := e.name + " " + e.data
	for _, protocol := range protocols {
		if !w.started && protocol.opener.MatchString(text) {
			w.closer = protocol.closer
		}
	}
	if w.started = true; w.closer != nil && w.closer.MatchString(text) {
		w.closer = nil
	}
	if e.data != "[DONE]" && e.name != "ping" {
		w.last = e
	}
}

// Flaw completes "the event stream", or is empty if it ended well. readErr is
// the error, if any, on which reading ended.
func (w *Watcher) Flaw(readErr error) string {
	// Some servers leave the last line open, which is harmless if its data is whole.
	open := len(w.line) > 0 && len(w.line) < maxLine
	if len(w.line) > 0 {
		w.endLine()
	}
	data := w.current.data
	torn := w.current.name != "" && data == "" || open && data != "[DONE]" && !json.Valid([]byte(data))
	w.endEvent()
	if message, failed := w.last.failure(); failed {
		return strings.TrimSuffix("ended in an error: "+message, ": ")
	}
	if readErr != nil || torn || w.closer != nil || !w.started {
		return "was cut short"
	}
	return ""
}

func (e event) failure() (message string, failed bool) {
	var fields struct {
		Type, Message string
		Error         json.RawMessage
	}
	var inner struct{ Message string }
	// A field of another type is skipped, and the rest still filled.
	_ = json.Unmarshal([]byte(e.data), &fields)
	if json.Unmarshal(fields.Error, &inner) != nil {
		_ = json.Unmarshal(fields.Error, &inner.Message)
	}
	kind := cmp.Or(fields.Type, e.name)
	failed = e.name == "error" || kind == "error" || kind == "response.failed" ||
		inner.Message != "" || len(fields.Error) > len("{}") && fields.Error[0] == '{'
	return cmp.Or(inner.Message, fields.Message), failed
}
