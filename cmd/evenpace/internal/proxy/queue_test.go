package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
)

func assertTurnedAway(t *testing.T, got reply, cause string) {
	t.Helper()
	assert.Equal(t, http.StatusServiceUnavailable, got.status)
	assert.Equal(t, "not_sent", got.outcome)
	assert.Equal(t, "1", got.header.Get("Retry-After"))
	assert.Contains(t, got.body, cause)
}

func TestACallerThatHangsUpWhileQueuedIsNeverSent(t *testing.T) {
	for name, body := range bodies {
		t.Run(name, func(t *testing.T) {
			setup{options: oneASecond}.run(t, func(t *testing.T, r *rig) {
				r.post("/first", "")
				patience, cancel := context.WithTimeout(t.Context(), time.Second/2)
				defer cancel()
				assert.Zero(t, r.do(r.request(http.MethodPost, "/gone", body()).WithContext(patience)).status)
				assert.Less(t, r.post("/next", "").took, time.Second, "its turn goes to the next")
				time.Sleep(time.Minute)
				assert.Equal(t, []string{"/first", "/next"}, r.seen())
			})
		})
	}
}

const barePost = "POST /%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"

func TestBytesThatComeLateHideNoHangUp(t *testing.T) {
	for _, late := range []string{"\r\n", fmt.Sprintf(barePost, "second", 0, "")} {
		setup{options: oneASecond}.run(t, func(t *testing.T, r *rig) {
			r.post("/first", "")
			conn := r.dial(fmt.Sprintf(barePost, "gone", 2, "{}"))
			go func() { _, _ = io.WriteString(conn, late) }()
			synctest.Wait()
			require.NoError(t, conn.Close())
			time.Sleep(time.Minute)
			assert.Equal(t, []string{"/first"}, r.seen())
		})
	}
}

func TestASecondRequestThatComesEarlyIsServedInItsTurn(t *testing.T) {
	setup{options: oneASecond}.run(t, func(t *testing.T, r *rig) {
		r.post("/first", "")
		conn := r.dial(fmt.Sprintf(barePost, "a", 0, ""))
		defer conn.Close()
		fmt.Fprintf(conn, barePost, "b", 2, "{}")
		go func() { _, _ = io.Copy(io.Discard, conn) }()
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"/first", "/a", "/b"}, r.seen())
	})
}

func TestAnUploadTakesRoomAsItComesAndMayNotStall(t *testing.T) {
	setup{bounds: Bounds{Memory: 4 * longBody, Disk: 4 * longBody}}.run(t, func(t *testing.T, r *rig) {
		started := time.Now()
		var stalled []net.Conn
		for _, length := range []int64{3 << 30, longBody, longBody, longBody, longBody} {
			stalled = append(stalled, r.dial(fmt.Sprintf(barePost, "stalled", length, "x")))
		}
		for name, body := range bodies {
			assert.Equal(t, http.StatusOK, r.do(r.request(http.MethodPut, "/", body())).status, name)
		}
		for _, conn := range stalled {
			resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
			require.NoError(t, err)
			assert.Equal(t, []any{http.StatusRequestTimeout, "not_sent"}, []any{resp.StatusCode, resp.Header.Get(outcomeHeader)})
			require.NoError(t, errors.Join(resp.Body.Close(), conn.Close()))
		}
		assert.Equal(t, longestStall, time.Since(started))
	})
}

func TestASlowUploadAndALongWaitAreNoStall(t *testing.T) {
	setup{options: []client.Option{client.WithRate(1.0/600, 1)}}.run(t, func(t *testing.T, r *rig) {
		r.post("/", "")
		body, more := io.Pipe()
		answered := r.queue(r.request(http.MethodPost, "/", body))
		for range 5 {
			time.Sleep(longestStall / 2)
			fmt.Fprint(more, "x")
		}
		require.NoError(t, more.Close())
		assert.Equal(t, http.StatusOK, (<-answered).status)
	})
}

func TestACallerThatHangsUpAfterARefusalIsNotSentAgain(t *testing.T) {
	setup{api: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "5")
		w.WriteHeader(http.StatusTooManyRequests)
	}}.run(t, func(t *testing.T, r *rig) {
		patience, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.do(r.request(http.MethodPost, "/", bodies["short"]()).WithContext(patience))
		time.Sleep(time.Minute)
		assert.Len(t, r.seen(), 1)
	})
}

func TestPriorityOrdersTheQueue(t *testing.T) {
	setup{options: oneASecond}.run(t, func(t *testing.T, r *rig) {
		r.post("/first", "")
		for _, priority := range []string{"background", "", "urgent"} {
			r.queuePost("/"+priority, "", priorityHeader, priority)
		}
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"/first", "/urgent", "/", "/background"}, r.seen())
	})
}

func TestTheSnapshotSaysWhyCallsWait(t *testing.T) {
	var monitor client.Monitor
	setup{options: []client.Option{client.WithRate(1.0/8, 1), client.WithMonitor(&monitor)}, api: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-RateLimit-Limit", "100")
		w.Header().Set("X-RateLimit-Remaining", "99")
		w.Header().Set("X-RateLimit-Reset", "60")
	}}.run(t, func(t *testing.T, r *rig) {
		r.post("/", "")
		r.queuePost("/", "")
		now := snapshotOf(r.proxy, monitor.Snapshot())
		assert.EqualValues(t, 1, now.Calls)
		require.Len(t, now.Scopes, 1)
		assert.NotEmpty(t, now.Scopes[0].HeldBy)
		assert.InDelta(t, 8, now.Scopes[0].QueueSeconds, 1)
		require.Len(t, now.Scopes[0].Quotas, 1)
		assert.Equal(t, 100.0, *now.Scopes[0].Quotas[0].Limit)
		assert.InDelta(t, 8, time.Until(now.Scopes[0].HeldUntil).Seconds(), 0.1)
	})
}

func TestAFullQueueTurnsCallsAwayAtOnce(t *testing.T) {
	for flag, c := range map[string]struct {
		bounds Bounds
		body   string
	}{
		"(--max-queue)":        {Bounds{Calls: 10}, ""},
		"(--max-queue-memory)": {Bounds{Memory: 1_050_000}, pattern(100_000)},
		"(--max-queue-disk)":   {Bounds{Memory: 100_000, Disk: 1_050_000}, pattern(100_000)},
	} {
		setup{options: oneASecond, bounds: c.bounds}.run(t, func(t *testing.T, r *rig) {
			r.post("/", "")
			var queued []<-chan reply
			for range 10 {
				queued = append(queued, r.queuePost("/", c.body))
			}
			got := r.post("/extra", c.body, "Idempotency-Key", "mine")
			assertTurnedAway(t, got, flag)
			assert.Equal(t, "mine", got.header.Get("Idempotency-Key"))
			assert.Zero(t, got.took)
			assertTurnedAway(t, r.do(r.request(http.MethodPost, "/extra", io.MultiReader(strings.NewReader(c.body+"x")))), "queue is full")

			for _, answered := range append(queued, r.queuePost("/", c.body, priorityHeader, "urgent")) {
				assert.Equal(t, http.StatusOK, (<-answered).status, flag)
			}
			assert.Equal(t, http.StatusOK, r.post("/", c.body).status, flag)
			assert.NotContains(t, r.seen(), "/extra")
		})
	}
}

func TestACallerThatWritesBeforeItReadsLearnsThatItWasTurnedAway(t *testing.T) {
	// Real sockets, since this is about their buffers.
	conn := dialFullProxy(t, func(net.Listener) Owner { return Owner{} })
	const size = 16 << 20
	_, err := fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", size, pattern(size))
	require.NoError(t, err)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer resp.Body.Close()
	assert.Equal(t, http.StatusServiceUnavailable, resp.StatusCode)
}

func TestADrainSendsWhatItCanAndAnswersTheRest(t *testing.T) {
	setup{options: oneASecond, api: func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/0" {
			<-req.Context().Done()
		}
		time.Sleep(2 * time.Second)
	}}.run(t, func(t *testing.T, r *rig) {
		var calls []<-chan reply
		for i := range 15 {
			calls = append(calls, r.queuePost("/"+strconv.Itoa(i), ""))
		}
		stalled, more := io.Pipe()
		defer more.Close()
		upload := r.queue(r.request(http.MethodPost, "/upload", io.MultiReader(strings.NewReader("x"), stalled)))
		time.Sleep(time.Second / 2)
		r.stop()
		stoppedAt := time.Now()
		synctest.Wait()
		assert.Zero(t, r.post("/late", "").status, "no new call is taken")

		hung := <-calls[0]
		assert.Equal(t, []any{http.StatusBadGateway, "unknown"}, []any{hung.status, hung.outcome})
		for _, answered := range calls[1:11] {
			assert.Equal(t, http.StatusOK, (<-answered).status)
		}
		for _, answered := range append(calls[11:], upload) {
			got := <-answered
			assertTurnedAway(t, got, "stopping")
			assert.Equal(t, testDrain+time.Second/2, got.took)
		}
		assert.Len(t, r.seen(), 11)
		<-r.stopped
		assert.LessOrEqual(t, time.Since(stoppedAt), testDrain+lastAnswers+lastWords)
	})
}

func TestAnIdleProxyStopsAtOnce(t *testing.T) {
	setup{}.run(t, func(t *testing.T, r *rig) {
		r.post("/", "")
		started := time.Now()
		r.stop()
		<-r.stopped
		assert.Less(t, time.Since(started), time.Second)
	})
}
