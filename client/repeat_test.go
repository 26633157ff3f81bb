package client_test

import (
	"context"
	"errors"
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
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/call"
	"github.com/evenpace-go/evenpace/retry"
)

// resultOf is the README's way to make a call.
func resultOf(hc *http.Client, req *http.Request) error {
	resp, err := hc.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return client.ResponseError(resp)
}

func unknownOf(t *testing.T, err error) *retry.Error {
	t.Helper()
	require.ErrorIs(t, err, retry.ErrUnknown)
	failure, is := errors.AsType[*retry.Error](err)
	require.True(t, is)
	return failure
}

func cutShort(contentType string) step {
	return func(*http.Request) (*http.Response, error) {
		body := io.NopCloser(io.MultiReader(strings.NewReader(`{"id`), iotest.ErrReader(io.ErrUnexpectedEOF)))
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: body}, nil
	}
}

func TestWhichResultsStopARepeat(t *testing.T) {
	for name, c := range map[string]struct {
		first       step
		plain, kard bool
	}{
		"a lost reply":        {dropped, true, true},
		"a timeout":           {hang, true, true},
		"a 502":               {answer(502, ""), true, true},
		"a 504":               {answer(504, ""), true, true},
		"an answer cut short": {cutShort("application/json"), true, true},
		"the API's own 500":   {answer(500, ""), false, true},
		"a 503":               {unavailable, false, true},
		"a stream that broke": {cutShort("text/event-stream"), false, false},
		"a success":           {ok, false, false},
		"a rejection":         {answer(422, ""), false, false},
		"a refusal":           {refusal("1"), false, false},
		"no connection":       {unreachable, false, false},
	} {
		for _, profile := range []struct {
			option  client.Option
			stopped bool
		}{{nil, c.plain}, {client.Kard(), c.kard}} {
			virtually(t, name, func(t *testing.T) {
				hc, server := scripted(t, with(profile.option, client.WithoutRetries(), client.WithAttemptTimeout(time.Second)), c.first, ok)
				send(hc, post)
				if again := send(hc, post); profile.stopped {
					assert.Equal(t, server.seen()[0].key, unknownOf(t, again.err).Key)
					assert.ErrorContains(t, again.err, "give it a new Idempotency-Key")
					assert.Len(t, server.seen(), 1)
				} else {
					assert.Equal(t, succeeded, again)
				}
			})
		}
	}
}

func TestAWriteIsRememberedForTwoMinutesHoweverOftenItIsRepeated(t *testing.T) {
	virtually(t, "", func(t *testing.T) {
		hc, server := scripted(t, nil, dropped, ok)
		for send(hc, post).err != nil {
			time.Sleep(10 * time.Second)
		}
		assert.Equal(t, 2*time.Minute, server.seen()[1].at)
	})
}

func TestWhichKeysLetARepeatThrough(t *testing.T) {
	type keying func(req *http.Request, firstKey string) *http.Request
	none := func(req *http.Request, _ string) *http.Request { return req }
	firstsInHeader := func(req *http.Request, key string) *http.Request { req.Header.Set("Idempotency-Key", key); return req }
	firstsInContext := func(req *http.Request, key string) *http.Request {
		return req.WithContext(idempotency.WithKey(req.Context(), key))
	}
	fixed := func(put keying, key string) keying {
		return func(req *http.Request, _ string) *http.Request { return put(req, key) }
	}
	for name, c := range map[string]struct {
		first, second keying
		plain, kard   bool
	}{
		"the same header":            {fixed(firstsInHeader, "a"), firstsInHeader, true, false},
		"the error's, as a header":   {none, firstsInHeader, true, false},
		"the same WithKey":           {fixed(firstsInContext, "a"), firstsInContext, false, false},
		"the error's, by WithKey":    {none, firstsInContext, false, false},
		"none, after WithKey":        {fixed(firstsInContext, "a"), none, false, false},
		"a new header":               {none, fixed(firstsInHeader, "b"), true, true},
		"another WithKey":            {fixed(firstsInContext, "a"), fixed(firstsInContext, "b"), true, true},
		"none, after a caller's own": {fixed(firstsInHeader, "a"), none, true, true},
	} {
		for _, profile := range []struct {
			option client.Option
			sent   bool
		}{{nil, c.plain}, {client.Kard(), c.kard}} {
			virtually(t, name, func(t *testing.T) {
				hc, _ := scripted(t, with(profile.option), dropped, ok)
				key := unknownOf(t, do(hc, c.first(request(t.Context(), post, itemsURL), "")).err).Key
				assert.Equal(t, profile.sent, do(hc, c.second(request(t.Context(), post, itemsURL), key)) == succeeded)
			})
		}
	}
}

func TestAHarmlessRepeatGoesUnderTheFirstOnesKey(t *testing.T) {
	for name, option := range map[string]client.Option{"Noryo": client.Noryo(), "repeatable": client.WithRepeatableWrites()} {
		opts := with(option, client.WithoutRetries())
		virtually(t, name+", until it is answered", func(t *testing.T) {
			hc, server := scripted(t, opts, dropped, refusal("1"), answer(409, "in progress"), ok)
			for range 3 {
				assert.ErrorIs(t, resultOf(hc, request(t.Context(), post, itemsURL)), retry.ErrUnknown)
			}
			assert.Equal(t, succeeded, send(hc, post))
			assert.Equal(t, succeeded, send(hc, post))
			for n, attempt := range server.seen() {
				assert.Equal(t, n < 4, attempt.key == server.seen()[0].key, "attempt %d", n)
			}
		})
		virtually(t, name+", each of two equal writes under its own", func(t *testing.T) {
			hc, server := scripted(t, opts, after(time.Second, dropped), after(time.Second, dropped), ok)
			for range 2 {
				together(2, func(int) { send(hc, post) })
			}
			seen := server.seen()
			assert.NotEqual(t, seen[0].key, seen[1].key)
			assert.ElementsMatch(t, []string{seen[0].key, seen[1].key}, []string{seen[2].key, seen[3].key})
		})
	}
}

func TestWritesThatAreNoRepeats(t *testing.T) {
	type tenantKey struct{}
	virtually(t, "one whose equal is still awaited", func(t *testing.T) {
		hc, server := scripted(t, with(client.Kard()), after(time.Second, ok))
		together(2, func(int) { assert.Equal(t, succeeded, send(hc, post)) })
		assert.NotEqual(t, server.seen()[0].key, server.seen()[1].key)
	})
	virtually(t, "another scope's", func(t *testing.T) {
		hc, _ := scripted(t, with(client.WithScope(func(req *http.Request) string { return req.Context().Value(tenantKey{}).(string) })), dropped, ok)
		as := func(tenant string) reply {
			return do(hc, request(context.WithValue(t.Context(), tenantKey{}, tenant), post, itemsURL))
		}
		as("a")
		assert.Equal(t, succeeded, as("b"))
		assert.ErrorIs(t, as("a").err, call.ErrRepeat)
	})
	virtually(t, "a row of a batch", func(t *testing.T) {
		hc, _ := scripted(t, with(client.Kard()), dropped, ok)
		row := call.WithWatch(t.Context(), &call.Watch{Journaled: true})
		do(hc, request(row, post, itemsURL))
		assert.Equal(t, succeeded, do(hc, request(row, post, itemsURL)))
	})
}

func TestARepeatIsKnownByABodyThatCannotRewind(t *testing.T) {
	for name, limit := range map[string]int64{"short": 100, "longer than the buffer": 5} {
		virtually(t, name, func(t *testing.T) {
			hc, _ := scripted(t, with(client.WithBodyBuffer(limit), client.WithoutRetries()), dropped, ok)
			once := func(text string) reply {
				return do(hc, postOf(t, t.Context(), io.MultiReader(strings.NewReader(text))))
			}
			once("first payment")
			assert.ErrorIs(t, once("first payment").err, call.ErrRepeat)
			assert.Equal(t, succeeded, once("other payment"))
		})
	}
	virtually(t, "that comes slowly, which holds back no stream to another URL", func(t *testing.T) {
		hc, server := scripted(t, nil, dropped, ok)
		slowly := func() *http.Request {
			source, sink := io.Pipe()
			time.AfterFunc(time.Second, func() { _, _ = io.WriteString(sink, payment); _ = sink.Close() })
			return postOf(t, t.Context(), source)
		}
		do(hc, slowly())
		assert.ErrorIs(t, do(hc, slowly()).err, call.ErrRepeat)
		stream, waited := slowly(), time.Duration(0)
		stream.URL.Path = "/stream"
		started := time.Now()
		do(hc, stream.WithContext(call.WithWatch(t.Context(), &call.Watch{BeforeSend: func() error { waited = time.Since(started); return nil }})))
		assert.Less(t, waited, 50*time.Millisecond)
		assert.Len(t, server.seen(), 2)
	})
	virtually(t, "a file, which is closed before the answer proves cut short", func(t *testing.T) {
		hc, _ := scripted(t, nil, cutShort("application/json"), ok)
		path := filepath.Join(t.TempDir(), "payment")
		require.NoError(t, os.WriteFile(path, []byte(payment), 0o600))
		upload := func() error {
			file, err := os.Open(path)
			require.NoError(t, err)
			return resultOf(hc, postOf(t, t.Context(), file))
		}
		assert.ErrorIs(t, upload(), retry.ErrUnknown)
		assert.ErrorIs(t, upload(), call.ErrRepeat)
	})
	virtually(t, "whose start alone earns it no other write's key", func(t *testing.T) {
		hc, _ := scripted(t, with(client.WithBodyBuffer(5), client.Noryo()), dropped, ok)
		do(hc, postOf(t, t.Context(), io.MultiReader(strings.NewReader("payment 1"))))
		assert.ErrorIs(t, do(hc, postOf(t, t.Context(), io.MultiReader(strings.NewReader("payment 2")))).err, call.ErrRepeat)
	})
}
