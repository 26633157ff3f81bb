package proxy

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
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

func TestAnEscapedSlashStaysEscapedBesideAnyCharacter(t *testing.T) {
	setup{to: "http://api.test/v1"}.run(t, func(t *testing.T, r *rig) {
		for _, path := range []string{"/k/{a}/c%2Fd", "/a|b%2Fc", "/\xe9%2F"} {
			defer r.dial("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n\r\n").Close()
			time.Sleep(time.Second)
		}
		assert.Equal(t, []string{"/v1/k/%7Ba%7D/c%2Fd", "/v1/a%7Cb%2Fc", "/v1/%E9%2F"}, r.seen())
	})
}

func TestLinksToTheAPIPointAtTheProxy(t *testing.T) {
	setup{to: "http://api.test/v1", query: "key=hunter2", api: func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", req.Header.Get("X-Link"))
		w.Header().Set("Link", "<http://other.test/>; rel=help, <"+req.Header.Get("X-Link")+`>; rel="next"`)
	}}.run(t, func(t *testing.T, r *rig) {
		for link, want := range map[string]string{
			"http://API.test:80/v1/a%2Fb?page=2&key=hunter2#top": "http://127.0.0.1:8080/a%2Fb?page=2#top",
			"/v1/next":                "http://127.0.0.1:8080/next",
			"?page=2":                 "http://127.0.0.1:8080/list?page=2",
			"/v10/next":               "http://api.test/v10/next",
			"http://api.test:81/v1/a": "http://api.test:81/v1/a",
		} {
			got := r.post("/list", "", "X-Link", link).header
			assert.Equal(t, want, got.Get("Location"))
			assert.Equal(t, "<http://other.test/>; rel=help, <"+want+`>; rel="next"`, got.Get("Link"))
		}
	})
}

func TestOnlyTheCallersPatienceBoundsAnAnswerByDefault(t *testing.T) {
	setup{api: func(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Minute) }}.run(t, func(t *testing.T, r *rig) {
		assert.Equal(t, http.StatusOK, r.post("/", "").status)
	})
}

func TestTheAttemptTimeoutCoversABodyThatTheAPINeverReads(t *testing.T) {
	setup{timeout: 2 * time.Second, api: func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) }}.run(t, func(t *testing.T, r *rig) {
		got := r.post("/", pattern(longBody))
		assert.Equal(t, []any{http.StatusGatewayTimeout, "unknown", 2 * time.Second}, []any{got.status, got.outcome, got.took})
	})
}

func TestAnswersThatAreNotHTTP(t *testing.T) {
	setup{api: func(w http.ResponseWriter, req *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 ", req.URL.Path[1:], " X\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", req.Header.Get("X-Key"), "\r\n\r\n")
		}
	}}.run(t, func(t *testing.T, r *rig) {
		got := r.post("/099", "")
		assert.Equal(t, []any{http.StatusBadGateway, "unknown"}, []any{got.status, got.outcome})
		assert.Equal(t, http.StatusOK, r.post("/200", "", "X-Key", "hunter2").status)
		assert.NotContains(t, r.logged.String(), "hunter2", "a trailer that echoes it")
	})
}

// The recipe for signed calls in docs/proxy.md.
func TestSignedCallsKeepTheirOrderWithoutRetries(t *testing.T) {
	var latest, calls atomic.Int64
	setup{options: []client.Option{client.WithRate(5, 1), client.WithoutRetries()}, api: func(w http.ResponseWriter, req *http.Request) {
		if nonce, _ := strconv.ParseInt(req.Header.Get("X-Nonce"), 10, 64); nonce <= latest.Swap(nonce) {
			w.WriteHeader(http.StatusUnauthorized)
		} else if calls.Add(1)%10 == 0 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}}.run(t, func(t *testing.T, r *rig) {
		nonce := 0
		for left := 100; left > 0; {
			var round []<-chan reply
			for range left {
				nonce++
				round = append(round, r.queuePost("/", "", "X-Nonce", strconv.Itoa(nonce)))
			}
			for _, answered := range round {
				if status := (<-answered).status; status != http.StatusTooManyRequests {
					require.Equal(t, http.StatusOK, status)
					left--
				}
			}
		}
		assert.Len(t, r.seen(), nonce)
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
		setup{timeout: answerTimeout, api: func(w http.ResponseWriter, _ *http.Request) {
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
	setup{timeout: answerTimeout, api: func(_ http.ResponseWriter, req *http.Request) {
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
