package verdict

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

var undecided = Rules{Judge: func(int, http.Header, []byte) Kind { return Undecided }}

func TestASlowBodyIsHeldUpOnlyWhereItMayBeARefusal(t *testing.T) {
	const gap = time.Second
	for name, c := range map[string]struct {
		exchange
		rules Rules
		parts []string
		held  time.Duration
		want  Kind
	}{
		"an ordinary success":   {exchange{path: rest, status: 200}, Rules{}, []string{"{", "}"}, 0, Answered},
		"events":                {exchange{path: graphQL, status: 200, headers: "Content-Type: text/event-stream"}, undecided, []string{"a", "b"}, 0, Answered},
		"an upgrade":            {exchange{path: graphQL, status: 101}, undecided, []string{"a", "b"}, 0, Answered},
		"an unlabelled stream":  {exchange{path: rest, status: 200}, undecided, []string{"{}\n", "{}\n", "{}\n", "{}\n"}, streamTime, Answered},
		"a refusal in two":      {exchange{path: graphQL, status: 200}, Rules{}, []string{`{"err`, throttled[4:] + "}"}, gap, Refused},
		"an error with no end":  {exchange{path: rest, status: 403}, Rules{}, []string{"a", "", "", "b", "c"}, peekTime, Answered},
		"an object with no end": {exchange{path: graphQL, status: 200}, undecided, []string{"{", "", "", `"a"`, ":1}"}, peekTime, Answered},
	} {
		synctest.Test(t, func(t *testing.T) {
			started := time.Now()
			source, sink := io.Pipe()
			go func() {
				for i, part := range c.parts {
					time.Sleep(time.Until(started.Add(time.Duration(i) * gap)))
					if part != "" {
						_, _ = io.WriteString(sink, part)
					}
				}
				_ = sink.Close()
			}()
			resp := c.response(source)
			defer resp.Body.Close()
			assert.Equal(t, c.want, c.judge(resp, c.rules).Kind, name)
			assert.Equal(t, c.held, time.Since(started), name)
			for i, part := range c.parts {
				got := make([]byte, len(part))
				_, _ = io.ReadFull(resp.Body, got)
				if assert.Equal(t, part, string(got), name); part != "" {
					assert.Equal(t, max(c.held, time.Duration(i)*gap), time.Since(started), "%s: each part as it arrives", name)
				}
			}
		})
	}
}

func TestReadingAheadIsBounded(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for path, bound := range map[string]int{rest: MaxPeek, graphQL: maxGraphQL} {
		e, source := exchange{path: path, status: 200}, strings.NewReader(long)
		resp := e.response(io.MultiReader(source, iotest.ErrReader(io.ErrUnexpectedEOF)))
		resp.ContentLength = int64(len(long)) + 1
		e.judge(resp, undecided)
		assert.Equal(t, len(long)-bound, source.Len())
		got, err := io.ReadAll(resp.Body)
		assert.Len(t, got, len(long))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.NoError(t, resp.Body.Close())
	}

	bomb := exchange{status: 403, headers: "Content-Encoding: gzip"}.response(strings.NewReader(zipped(long)))
	defer bomb.Body.Close()
	assert.Len(t, contentToJudge(bomb, MaxPeek), MaxPeek)
}
