package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
)

func postOf(t *testing.T, ctx context.Context, body io.Reader) *http.Request {
	req, err := http.NewRequestWithContext(ctx, post, itemsURL, body)
	require.NoError(t, err)
	return req
}

func TestOneShotBodyIsReplayedOrSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		size  int
		reply reply
		sends int
	}{"at the limit": {100, succeeded, 2}, "past it": {101, refused, 1}} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, with(client.WithBodyBuffer(100)), refusal("1"), ok)
			text, closes := strings.Repeat("x", c.size), 0
			assert.Equal(t, c.reply, do(hc, postOf(t, t.Context(), &closeWatcher{strings.NewReader(text), func() { closes++ }})))
			assert.Equal(t, 1, closes)
			require.Len(t, server.seen(), c.sends)
			for _, attempt := range server.seen() {
				assert.Equal(t, text, attempt.body)
			}
		})
	}
}

func TestFileIsReplayedFromItsOffsetWithoutBuffering(t *testing.T) {
	path := filepath.Join(t.TempDir(), "body")
	require.NoError(t, os.WriteFile(path, []byte("header|the body"), 0o600))
	virtually(t, "", func(t *testing.T) {
		file, err := os.Open(path)
		require.NoError(t, err)
		_, err = file.Seek(int64(len("header|")), io.SeekStart)
		require.NoError(t, err)
		hc, server := scripted(t, with(client.WithBodyBuffer(1)), refusal("1"), ok)
		require.Equal(t, succeeded, do(hc, postOf(t, t.Context(), file)))
		assert.Equal(t, "the body", server.seen()[0].body)
		assert.Equal(t, "the body", server.seen()[1].body)
		assert.ErrorIs(t, file.Close(), os.ErrClosed)
	})
}

func TestBodyThatCannotBeReadIsNotSent(t *testing.T) {
	broken := errors.New("disk")
	for cause, want := range map[error]error{broken: broken, fmt.Errorf("upstream: %w", io.EOF): io.ErrUnexpectedEOF} {
		virtually(t, cause.Error(), func(t *testing.T) {
			hc, server := scripted(t, nil, ok)
			err := do(hc, postOf(t, t.Context(), iotest.ErrReader(cause))).err
			assert.ErrorIs(t, err, want)
			assert.ErrorIs(t, err, retry.ErrNotSent)
			assert.Empty(t, server.seen())
		})
	}
}

func TestABodyThatIsStillBeingWritten(t *testing.T) {
	virtually(t, "leaves at once, as a two-way stream", func(t *testing.T) {
		hc, err := client.Wrap(&http.Client{Transport: step(func(req *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: req.Body}, nil
		})}, client.WithBodyBuffer(6))
		require.NoError(t, err)
		source, sink := io.Pipe()
		started := time.Now()
		resp, err := hc.Do(postOf(t, t.Context(), source))
		require.NoError(t, err)
		assert.Less(t, time.Since(started), 10*time.Millisecond)
		for _, message := range []string{"ping", "past", "the buffer"} {
			go func() { _, _ = io.WriteString(sink, message) }()
			echo := make([]byte, len(message))
			_, err := io.ReadFull(resp.Body, echo)
			require.NoError(t, err)
			assert.Equal(t, message, string(echo))
		}
		require.NoError(t, resp.Body.Close())
		_, err = io.WriteString(sink, "late")
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
	virtually(t, "is sent again, whole, after a refusal", func(t *testing.T) {
		hc, server := scripted(t, nil, refusal("1"), ok)
		source, sink := io.Pipe()
		go func() {
			_, _ = io.WriteString(sink, "slow ")
			time.Sleep(time.Second)
			_, _ = io.WriteString(sink, "upload")
			_ = sink.Close()
		}()
		assert.Equal(t, succeeded, do(hc, postOf(t, t.Context(), source)))
		assert.Equal(t, "slow upload", server.seen()[1].body)
	})
}

func TestCallersRequestIsLeftAloneAndItsBodyClosed(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"sent": time.Minute, "never sent": 0} {
		virtually(t, name, func(t *testing.T) {
			hc, _ := scripted(t, nil, refusal("1"), ok)
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			req, closes := request(ctx, post, itemsURL), 0
			body := &closeWatcher{req.Body, func() { closes++ }}
			req.Body, req.RequestURI = body, "/as/a/proxy/has/it"
			resp, err := hc.Transport.RoundTrip(req)
			assert.Equal(t, timeout == 0, err != nil)
			if err == nil {
				require.NoError(t, resp.Body.Close())
			}
			assert.Equal(t, 1, closes)
			assert.Same(t, body, req.Body)
			assert.Empty(t, req.Header)
		})
	}
}
