package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/repeat"
)

// slowAPI numbers its answers, and counts the calls that were cancelled instead.
type slowAPI struct {
	takes            time.Duration
	padding          int
	calls, cancelled atomic.Int64
}

func (a *slowAPI) serve(w http.ResponseWriter, req *http.Request) {
	number := a.calls.Add(1)
	_, _ = io.Copy(io.Discard, req.Body)
	select {
	case <-req.Context().Done():
		a.cancelled.Add(1)
	case <-time.After(a.takes):
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, number, pattern(a.padding))
	}
}

func assertUnknown(t *testing.T, got reply) {
	t.Helper()
	assert.Equal(t, []any{http.StatusBadGateway, "unknown", "false"}, []any{got.status, got.outcome, got.header.Get("X-Should-Retry")})
}

func TestARetryGetsTheAnswerOfTheWriteThatItsCallerGaveUpOn(t *testing.T) {
	for name, pause := range map[string]time.Duration{"still running": time.Second, "answered": time.Minute} {
		t.Run(name, func(t *testing.T) {
			api := &slowAPI{takes: 10 * time.Second}
			setup{api: api.serve}.run(t, func(t *testing.T, r *rig) {
				r.giveUp(time.Second, "/pay", "{}", "X-Stainless-Retry-Count", "0")
				r.giveUp(time.Second, "/pay", "{}", "X-Stainless-Retry-Count", "1")
				time.Sleep(pause)
				got := r.post("/pay", "{}", "X-Stainless-Retry-Count", "2")
				assert.Equal(t, []any{http.StatusCreated, "replayed", "1"}, []any{got.status, got.outcome, got.body})
				assert.Contains(t, r.logged.String(), got.header.Get("Idempotency-Key")+`" drew a 201`)

				got = r.post("/pay", "{}")
				assert.Equal(t, []any{"", "2"}, []any{got.outcome, got.body}, "it is given once")
				assert.Zero(t, api.cancelled.Load())
			})
		})
	}
}

func TestAnAnswerIsKeptForTheSameWriteAloneAndForTwoMinutes(t *testing.T) {
	api := &slowAPI{takes: 2 * time.Second}
	setup{api: api.serve}.run(t, func(t *testing.T, r *rig) {
		r.giveUp(time.Second, "/pay", "{}", "Authorization", "Bearer a")
		assert.Equal(t, "2", r.post("/pay", "{}", "Authorization", "Bearer b").body)
		assert.Equal(t, "3", r.post("/pay", "[]", "Authorization", "Bearer a").body)
		time.Sleep(repeat.Window)
		assert.Equal(t, "4", r.post("/pay", "{}", "Authorization", "Bearer a").body)
	})
}

func TestEqualWritesThatAreAwaitedAreBothSentAndEachHasItsOwnReplay(t *testing.T) {
	api := &slowAPI{takes: 10 * time.Second}
	setup{api: api.serve}.run(t, func(t *testing.T, r *rig) {
		patience, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for range 2 {
			r.queue(r.request(http.MethodPost, "/pay", nil).WithContext(patience))
		}
		time.Sleep(2 * time.Second)
		a, b := r.queuePost("/pay", ""), r.queuePost("/pay", "")
		assert.ElementsMatch(t, []string{"1", "2"}, []string{(<-a).body, (<-b).body})
	})
}

func TestAWriteRunsOnForTwoMinutesUnlessARetryAwaitsIt(t *testing.T) {
	api := &slowAPI{takes: 3 * time.Minute}
	setup{api: api.serve}.run(t, func(t *testing.T, r *rig) {
		r.giveUp(time.Second, "/awaited", "")
		assert.Equal(t, "replayed", r.post("/awaited", "").outcome)

		r.giveUp(time.Second, "/left", "")
		time.Sleep(repeat.Window - time.Second)
		assert.Zero(t, api.cancelled.Load())
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, 1, api.cancelled.Load())
		assertUnknown(t, r.post("/left", ""))
		assert.Len(t, r.seen(), 2)
	})
}

func TestAnAnswerTooLargeToKeepStillStopsEveryRetry(t *testing.T) {
	api := &slowAPI{takes: 2 * time.Second, padding: longestKept}
	setup{api: api.serve}.run(t, func(t *testing.T, r *rig) {
		r.giveUp(time.Second, "/", "")
		for range 2 {
			got := r.post("/", "")
			assertUnknown(t, got)
			assert.Contains(t, got.body, "with a 201")
		}
		assert.Len(t, r.seen(), 1)
	})
}

func TestARetryIsSentIfTheFirstWasRefusedAndNotIfItsReplyWasLost(t *testing.T) {
	var refused atomic.Bool
	setup{api: func(w http.ResponseWriter, req *http.Request) {
		if time.Sleep(2 * time.Second); req.URL.Path == "/lost" {
			panic(http.ErrAbortHandler)
		} else if !refused.Swap(true) {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}}.run(t, func(t *testing.T, r *rig) {
		r.giveUp(time.Second, "/refused", "")
		got := r.post("/refused", "")
		assert.Equal(t, []any{http.StatusOK, ""}, []any{got.status, got.outcome})

		r.giveUp(time.Second, "/lost", "")
		for range 2 {
			assertUnknown(t, r.post("/lost", ""))
		}
		assert.Equal(t, []string{"/refused", "/refused", "/lost"}, r.seen())
		r.post("/lost", "", "Idempotency-Key", "on purpose")
		assert.Len(t, r.seen(), 4)
	})
}

func TestAHangUpEndsAReadAndAnAnswerThatHasBegun(t *testing.T) {
	api := &slowAPI{takes: time.Minute}
	setup{api: func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			assert.NoError(t, http.NewResponseController(w).Flush())
		}
		api.serve(w, req)
	}}.run(t, func(t *testing.T, r *rig) {
		read := r.dial("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
		r.giveUp(time.Second, "/", "")
		require.NoError(t, read.Close())
		time.Sleep(time.Second)
		assert.EqualValues(t, 2, api.cancelled.Load())
	})
}
