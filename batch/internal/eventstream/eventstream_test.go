package eventstream

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHowAStreamEnded(t *testing.T) {
	const (
		cut   = "was cut short"
		start = "event: message_start\ndata: {\"type\":\"message_start\"}\n\n"
		chunk = "data: {\"object\":\"chat.completion.chunk\",\"choices\":[{\"finish_reason\":null}]}\n\n"
	)
	for stream, want := range map[string]string{
		"data: hello\n\n":                                         "",
		"data: hello\r\n\r\n: a comment\r\n":                      "",
		"data: {\"error\":null}":                                  "",
		"data: {\"text\":\"event: error\"}\n\n":                   "",
		"data: {\"a\":\"" + strings.Repeat("x", 9000) + "\"}\n\n": "",
		start + "event: message_stop\ndata: {}\n\n":               "",
		chunk + "data: [DONE]":                                    "",
		chunk + strings.Replace(chunk, "null", `"stop"`, 1):       "",

		"":                          cut,
		"data: {}\n\ndata: {\"a\":": cut,
		"data: {}\n\nevent: more\n": cut,
		start:                       cut,
		chunk:                       cut,
		start + "data: {\"text\":\"\\\"type\\\":\\\"message_stop\\\"\"}\n\n": cut,
		"data: {\"type\":\"response.created\"}\n\n":                          cut,

		start + "event: error\ndata: {\"error\":{\"message\":\"Overloaded\"}}\n\n": "ended in an error: Overloaded",
		chunk + "data: {\"error\":\"no memory\"}\n\ndata: [DONE]\n\n":              "ended in an error: no memory",
		"data: {\"type\":\"response.failed\"}\n\n":                                 "ended in an error",
	} {
		var w Watcher
		_, err := io.Copy(&w, iotest.OneByteReader(strings.NewReader(stream)))
		require.NoError(t, err)
		assert.Equal(t, want, w.Flaw(nil), "%.200q", stream)
	}
}
