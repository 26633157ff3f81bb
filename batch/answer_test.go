package batch_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestABarredAccountStopsTheJob(t *testing.T) {
	for status, body := range map[int]string{
		403: `{"code":"account_inactive","detail":"The account is inactive"}`,
		429: `{"error":{"type":"insufficient_quota","code":"spend_limit","message":"The account is inactive"}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			var requests atomic.Int64
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) > 5 {
					answering(status, body)(w, r)
				}
			}), client.WithRate(5, 1))
			got := r.run(numbered(300)...)
			assert.Equal(t, counts{batch.Done: 5, batch.NotSent: 295}, got.counts)
			assert.ErrorIs(t, got.err, batch.ErrStopped)
			assert.ErrorContains(t, got.err, "The account is inactive")
			assert.EqualValues(t, 6, requests.Load())
		})
	}
}

func TestTheClientsVerdictIsObeyed(t *testing.T) {
	for verdict, want := range map[throttle.Verdict]batch.Outcome{
		throttle.Refused: batch.NotSent, throttle.NotProcessed: batch.NotSent, throttle.Hopeless: batch.Rejected,
		throttle.Failed: batch.Unknown, throttle.Undecided: batch.Done,
	} {
		synctest.Test(t, func(t *testing.T) {
			judge := client.WithJudge(func(int, http.Header, []byte) throttle.Verdict { return verdict })
			r := newRig(t, answering(200, "{}"), judge, client.WithWaitLimit(time.Second))
			assert.Equal(t, counts{want: 1}, r.run(item("a", "{}")).counts)

			r = newRig(t, answering(200, "{}"))
			r.config.Check = func(int, []byte) (throttle.Verdict, error) { return verdict, nil }
			assert.Equal(t, counts{want: 1}, r.run(item("a", "{}")).counts)
		})
	}
}

func TestARequestLargerThanTheQuotaIsRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const body = `{"error":{"message":"Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 50000.","type":"tokens","code":"rate_limit_exceeded"}}`
		got := newRig(t, answering(429, body)).run(numbered(20)...)
		assert.NoError(t, got.err)
		assert.Equal(t, counts{batch.Rejected: 20}, got.counts)
	})
}

func TestAnAnswerThatCannotBeCheckedIsNotDone(t *testing.T) {
	for _, size := range []int{2 << 20, 9 << 20} {
		r := newRig(t, answering(200, strings.Repeat("x", size)))
		r.config.Check = func(_ int, body []byte) (throttle.Verdict, error) { return 0, fmt.Errorf("saw %d", len(body)) }
		result := r.run(item("a", "{}")).byID["a"]
		assert.Equal(t, batch.Unknown, result.Outcome)
		assert.Regexp(t, `^the answer (cannot be judged: saw 2097152|is over 8 MiB$)`, result.Reason)
	}
}

func TestABrokenEventStreamIsUnknown(t *testing.T) {
	long := strings.Repeat("data: {\"text\":\"words\"}\n\n", 50_000)
	for reason, handler := range map[string]http.HandlerFunc{
		"only the first 1 MiB of the answer is kept": answering(200, long, "Content-Type", "text/event-stream"),
		"the event stream was cut short":             answering(200, "data: {}\n\n", "Content-Type", "text/event-stream", "Content-Length", "99"),
		"the event stream ended in an error: Overloaded": answering(200,
			long+"event: error\ndata: {\"error\":{\"message\":\"Overloaded\"}}\n\n", "Content-Type", "text/event-stream; charset=utf-8"),
	} {
		r := onLoopback(t, handler, client.WithRepeatableWrites())
		result := r.run(item("a", "{}")).byID["a"]
		assert.Equal(t, reason, result.Reason)
		assert.Equal(t, strings.Contains(reason, "stream"), result.Outcome == batch.Unknown && result.Pending)
	}
}

// raw writes a reply to the connection itself, and leaves it open.
func raw(t *testing.T, reply func(*http.Request) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			t.Cleanup(func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, reply(r))
		}
	}
}

func TestA101IsUnknown(t *testing.T) {
	r := onLoopback(t, raw(t, func(*http.Request) string {
		return "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	}))
	assert.Equal(t, counts{batch.Unknown: 1}, r.run(item("a", "{}")).counts)
}

func TestSecretsAreMaskedWhereverAServerEchoesThem(t *testing.T) {
	const end = "\r\nContent-Length: 0\r\n\r\n"
	for name, c := range map[string]struct {
		reply func(*http.Request) string
		want  batch.Outcome
	}{
		"a redirect":           {func(r *http.Request) string { return "HTTP/1.1 308 \r\nLocation: " + r.URL.Path + "/" + end }, batch.Rejected},
		"a malformed redirect": {func(r *http.Request) string { return "HTTP/1.1 308 \r\nLocation: %zz" + r.RequestURI + end }, batch.Rejected},
		"not HTTP":             {func(r *http.Request) string { return r.RequestURI + end }, batch.Unknown},
		"a malformed header":   {func(r *http.Request) string { return "HTTP/1.1 200 \r\n" + r.Header.Get("Cookie") + end }, batch.Unknown},
		"a body": {func(*http.Request) string {
			return "HTTP/1.1 400 \r\nContent-Length: 27\r\n\r\nSECRET-cookie SECRET-listed"
		}, batch.Rejected},
	} {
		r := onLoopback(t, raw(t, c.reply))
		r.config.URL += "/botSECRET-path/send?t=SECRET-query"
		r.config.Secrets = []string{"SECRET-listed"}
		r.config.Header.Set("Cookie", "session=SECRET-cookie; theme=dark")
		result := r.run(item("a", "{}")).byID["a"]
		assert.Equal(t, c.want, result.Outcome, name)
		stored, err := os.ReadFile(r.config.Journal)
		require.NoError(t, err)
		assert.NotContains(t, result.Reason+string(result.Body), "SECRET", name)
		assert.False(t, bytes.Contains(stored, []byte("SECRET")), name)
	}
}

func TestMaxRejectedStopsTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(422, ""), client.WithRate(5, 1))
		r.config.MaxRejected = 3
		for _, rejected := range []int{3, 6} {
			got := r.run(numbered(50)...)
			assert.ErrorIs(t, got.err, batch.ErrStopped)
			assert.Equal(t, counts{batch.Rejected: rejected, batch.NotSent: 50 - rejected}, got.counts)
		}
	})
}

func TestEachScopeHasItsOwnLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, answering(200, ""), client.WithRate(1, 1), client.WithScope(batch.Scope))
		items := numbered(12)
		for i := range items {
			items[i].Scope = fmt.Sprint(i % 4)
		}
		started := time.Now()
		assert.Equal(t, counts{batch.Done: 12}, r.run(items...).counts)
		assert.Less(t, time.Since(started), 3*time.Second)
	})
}

func TestMessage(t *testing.T) {
	for body, want := range map[string]string{
		`{"errors":[{"title":"Bad","detail":"no\n amount"},{"title":"Late"}]}`: "no amount; Late",
		`{"error":{"message":"too long","code":"x"}}`:                          "too long",
		`{"ok":false,"error":"channel_not_found"}`:                             "channel_not_found",
		`{"field":["is blank"]}`:                                               `{"field":["is blank"]}`,
		"<html><title>502 Bad Gateway</title>":                                 "502 Bad Gateway",
		strings.Repeat("é", 400):                                               strings.Repeat("é", 150) + "...",
		"\xff":                                                                 "",
		"{}":                                                                   "",
	} {
		assert.Equal(t, want, batch.Result{Outcome: batch.Rejected, Body: []byte(body)}.Message())
	}
}
