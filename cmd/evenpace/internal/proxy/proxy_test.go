package proxy

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestACallAndItsAnswerPassAsTheyAre(t *testing.T) {
	setup{to: "http://api.test/v1", api: func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "api.test", req.Host)
		assert.Equal(t, "Bearer own", req.Header.Get("Authorization"))
		for _, name := range []string{priorityHeader, "X-Forwarded-For", "Expect"} {
			assert.NotContains(t, req.Header, name)
		}
		w.Header()["Content-Type"] = nil
		w.Header().Set("Location", "http://elsewhere.test/")
		w.Header().Set(outcomeHeader, "not_sent")
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, "<html>", req.Header.Get("Idempotency-Key"))
	}}.run(t, func(t *testing.T, r *rig) {
		got := r.post("//other.test/a%2Fb?z=1;y&a=%zz", "", "Authorization", "Bearer own", priorityHeader, "Urgent", "Expect", "100-continue")
		assert.Equal(t, []string{"/v1//other.test/a%2Fb?z=1;y&a=%zz"}, r.seen())
		assert.Equal(t, http.StatusFound, got.status)
		assert.Equal(t, "http://elsewhere.test/", got.header.Get("Location"))
		assert.Len(t, got.header.Get("Idempotency-Key"), 36)
		assert.Equal(t, "<html>"+got.header.Get("Idempotency-Key"), got.body)
		assert.NotContains(t, got.header, "Content-Type")
		assert.Empty(t, got.outcome, "only this proxy may say that a call was not sent")
	})
}

func TestAddedHeadersReplaceAllButTheCallersCredentials(t *testing.T) {
	setup{
		header: http.Header{"X-Api-Key": {"added"}, "User-Agent": {"added"}, "Host": {"virtual.test"}},
		api: func(w http.ResponseWriter, req *http.Request) {
			fmt.Fprint(w, req.Header["X-Api-Key"], req.Header["User-Agent"], req.Host)
		},
	}.run(t, func(t *testing.T, r *rig) {
		assert.Equal(t, "[added] [added]virtual.test", r.post("/", "").body)
		assert.Equal(t, "[own] [added]virtual.test", r.post("/", "", "x-api-key", "own").body)
	})
}

func TestABodyOfAnySizeIsSentAgainAfterARefusal(t *testing.T) {
	for name, body := range bodies {
		t.Run(name, func(t *testing.T) {
			var refused atomic.Bool
			setup{bounds: Bounds{Disk: 1}, api: func(w http.ResponseWriter, req *http.Request) {
				received, _ := io.ReadAll(req.Body)
				if !refused.Swap(true) {
					w.WriteHeader(http.StatusTooManyRequests)
				}
				fmt.Fprintf(w, "%x %d", sha256.Sum256(received), req.ContentLength)
			}}.run(t, func(t *testing.T, r *rig) {
				var sent []byte
				if body() != nil {
					sent, _ = io.ReadAll(body())
				}
				got := r.do(r.request(http.MethodPost, "/", body()))
				assert.Equal(t, http.StatusOK, got.status)
				assert.Equal(t, fmt.Sprintf("%x %d", sha256.Sum256(sent), len(sent)), got.body)
				assert.Len(t, r.seen(), 2)
			})
		})
	}
}

func TestResponsesStream(t *testing.T) {
	for _, header := range []string{"Content-Type: text/event-stream", "Content-Type: application/x-ndjson", "Content-Length: 24"} {
		setup{api: func(w http.ResponseWriter, _ *http.Request) {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
			for i := range 3 {
				fmt.Fprintf(w, "data: %d\n", i)
				assert.NoError(t, http.NewResponseController(w).Flush())
				time.Sleep(2 * answerTimeout)
			}
		}}.run(t, func(t *testing.T, r *rig) {
			started := time.Now()
			resp, err := r.caller.RoundTrip(r.request(http.MethodGet, "/", nil))
			require.NoError(t, err)
			defer resp.Body.Close()
			events := 0
			for lines := bufio.NewScanner(resp.Body); lines.Scan(); events++ {
				assert.LessOrEqual(t, time.Since(started)-time.Duration(events)*2*answerTimeout, flushDelay, header)
			}
			assert.Equal(t, 3, events)
		})
	}
}

func TestAResponseThatIsCutShortKeepsItsStatusAndStaysShort(t *testing.T) {
	setup{api: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "half")
	}}.run(t, func(t *testing.T, r *rig) {
		resp, err := r.caller.RoundTrip(r.request(http.MethodPost, "/", nil))
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, http.StatusCreated, resp.StatusCode)
		_, err = io.ReadAll(resp.Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestAnUpgradedConnectionCarriesBothWays(t *testing.T) {
	setup{api: func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		}
	}}.run(t, func(t *testing.T, r *rig) {
		resp, err := r.caller.RoundTrip(r.request(http.MethodGet, "/", nil, "Connection", "Upgrade", "Upgrade", "echo"))
		require.NoError(t, err)
		defer resp.Body.Close()
		require.Equal(t, http.StatusSwitchingProtocols, resp.StatusCode)
		fmt.Fprintln(resp.Body.(io.Writer), "hello")
		echo, err := bufio.NewReader(resp.Body).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, "hello\n", echo)
	})
}

func TestAShutAPIsReopeningTimeIsPassedOn(t *testing.T) {
	setup{api: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}}.run(t, func(t *testing.T, r *rig) {
		var last reply
		for range 30 {
			last = r.post("/pay", "{}")
		}
		assert.Equal(t, []any{http.StatusServiceUnavailable, "not_sent"}, []any{last.status, last.outcome})
		wait, err := time.ParseDuration(last.header.Get("Retry-After") + "s")
		require.NoError(t, err)
		assert.InDelta(t, 3600, wait.Seconds(), 2)
	})
}

func TestWithNoResponseTheAnswerSaysWhetherTheWriteWasSent(t *testing.T) {
	setup{api: func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hang" {
			time.Sleep(2 * answerTimeout)
		}
		panic(http.ErrAbortHandler)
	}}.run(t, func(t *testing.T, r *rig) {
		const query = "?token=hunter2-query"
		lost := r.post("/lose"+query, "", "Authorization", "Bearer hunter2-header")
		assert.Equal(t, []any{http.StatusBadGateway, "unknown"}, []any{lost.status, lost.outcome})
		key := lost.header.Get("Idempotency-Key")
		assert.Len(t, key, 36)
		assert.Contains(t, lost.body, `"outcome":"unknown","key":"`+key)

		hung := r.post("/hang", "", "Idempotency-Key", "mine")
		assert.Equal(t, []any{http.StatusGatewayTimeout, "unknown", "mine"}, []any{hung.status, hung.outcome, hung.header.Get("Idempotency-Key")})
		assert.Len(t, r.seen(), 2, "neither is repeated")

		require.NoError(t, r.back.Close())
		down := r.post("/down"+query, "")
		assert.Equal(t, []any{http.StatusBadGateway, "not_sent"}, []any{down.status, down.outcome})
		assert.Len(t, down.header.Get("Idempotency-Key"), 36)

		assert.Contains(t, r.logged.String(), key)
		assert.NotContains(t, r.logged.String()+lost.body+down.body, "hunter2")
	})
}

func TestCallersOnOneNoryoKeyAreNeverRefusedAndUrgentOnesGoFirst(t *testing.T) {
	const backlog = 300
	var noryo *testserver.Server
	setup{
		options: []client.Option{client.Noryo()}, header: http.Header{"Authorization": {"Bearer shared"}, "Content-Type": {"application/json"}},
		api: func(w http.ResponseWriter, req *http.Request) { noryo.ServeHTTP(w, req) },
	}.run(t, func(t *testing.T, r *rig) {
		noryo = testserver.NewNoryo(testserver.NoryoSandbox, testserver.Options{})
		ideal, started := noryo.Ideal(testserver.Demand{Account: "shared", Calls: backlog + 5}), time.Now()
		var batch []<-chan reply
		for range backlog {
			batch = append(batch, r.queuePost("/", "{}", priorityHeader, "background"))
		}
		for range 5 {
			time.Sleep(1100 * time.Millisecond)
			assert.Less(t, r.post("/", "{}", priorityHeader, "urgent").took, 200*time.Millisecond)
		}
		for _, answered := range batch {
			assert.Equal(t, http.StatusOK, (<-answered).status)
		}
		assert.LessOrEqual(t, time.Since(started).Seconds(), 1.05*ideal.Seconds())
		assert.Zero(t, noryo.Stats().Refused)
	})
}
