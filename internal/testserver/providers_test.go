package testserver_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ts "github.com/evenpace-go/evenpace/internal/testserver"
)

func TestGitHubKeepsAQuotaForEachUserAndResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewFullGitHub(ts.GitHubLimits{Core: ts.Window{Limit: 1, Length: time.Hour}}, ts.Options{})
		get := func(path, token string) int { return call(server, "GET", path, "", "Authorization: token "+token).Code }
		assert.Equal(t, []int{200, 403, 200, 200}, []int{get("/user", "a.1"), get("/user", "a.2"), get("/user", "b"), get("/search/code", "a.2")})
		assert.Zero(t, server.Stats().Bans)
	})
}

func TestGitHubBansForEachSecondaryLimit(t *testing.T) {
	for method, allowed := range map[string]int{"GET": 900, "PATCH": 180, "POST": 80} {
		synctest.Test(t, func(t *testing.T) {
			server := ts.NewFullGitHub(ts.GitHubLimits{}, ts.Options{})
			for n := range allowed + 1 {
				status := call(server, method, fmt.Sprintf("/repos/o/r%d/issues/%d", n, n), "").Code
				require.Equal(t, n == allowed, status == http.StatusForbidden, "%s %d", method, n)
			}
			banned := call(server, "GET", "/user", "")
			assert.Contains(t, banned.Body.String(), "secondary rate limit")
			assert.Equal(t, "60", banned.Header().Get("Retry-After"))
			assert.Equal(t, fmt.Sprint(5000-allowed), banned.Header().Get("X-RateLimit-Remaining"))
			assert.Equal(t, 1, server.Stats().Bans)
		})
	}
}

func TestGitHubAllows500CreationsAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewFullGitHub(ts.GitHubLimits{}, ts.Options{})
		for n := range 501 {
			time.Sleep(2 * time.Second)
			require.Equal(t, n == 500, call(server, "POST", "/repos/o/r/issues", "").Code == http.StatusForbidden, n)
		}
	})
}

func TestDiscordHasALimitForEachChannelAndOneAboveThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewDiscord(ts.Window{Limit: 1, Length: 5 * second}, ts.Window{Limit: 2, Length: second}, ts.Options{})
		var scopes []string
		for _, channel := range []string{"1", "1", "2", "3"} {
			scopes = append(scopes, call(server, "POST", "/api/v10/channels/"+channel+"/messages", "{}").Header().Get("X-RateLimit-Scope"))
		}
		assert.Equal(t, []string{"", "user", "", "global"}, scopes)
	})
}

func TestShopifyRefundsAndRefusesWithA200(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewShopifyGraphQL(ts.Bucket{Capacity: 115, PerSecond: 1}, ts.Options{})
		var reply struct {
			Extensions struct {
				Cost struct {
					RequestedQueryCost, ActualQueryCost int
					ThrottleStatus                      struct{ CurrentlyAvailable int }
				}
			}
		}
		const query = `{"query":"mutation { variants(first: 100) }"}`
		require.NoError(t, json.Unmarshal(call(server, "POST", "/graphql.json", query).Body.Bytes(), &reply))
		cost := reply.Extensions.Cost
		assert.Equal(t, 110, cost.RequestedQueryCost)
		assert.Less(t, cost.ActualQueryCost, 110)
		assert.Equal(t, 115-cost.ActualQueryCost, cost.ThrottleStatus.CurrentlyAvailable)

		refused := call(server, "POST", "/graphql.json", query)
		assert.Equal(t, 200, refused.Code)
		assert.JSONEq(t, fmt.Sprintf(`{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}],"extensions":{"cost":{"requestedQueryCost":110,
			"actualQueryCost":null,"throttleStatus":{"maximumAvailable":115,"currentlyAvailable":%d,"restoreRate":1}}}}`,
			cost.ThrottleStatus.CurrentlyAvailable), refused.Body.String())
		assert.Len(t, server.Ledger(), 1)
	})
}

func promptOf(model string, tokens, maxTokens int, stream bool) string {
	return fmt.Sprintf(`{"model":%q,"max_tokens":%d,"stream":%t,"messages":[{"role":"user","content":[{"type":"text","text":%q}]}]}`,
		model, maxTokens, stream, strings.Repeat("the ", tokens))
}

func TestWhatOpenAICharges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := ts.NewChatCompletions(ts.Models{Each: ts.Model{Requests: 10, Tokens: 1000}}, ts.Options{})
		for _, c := range []struct {
			prompt, body     string
			requests, tokens string
		}{
			{promptOf("a", 300, 100, false), `"prompt_tokens":300`, "9", "700"},
			{promptOf("a", 100, 500, false), `"prompt_tokens":100`, "8", "200"},
			{promptOf("a", 300, 100, false), "Rate limit reached", "7", "200"},
			{promptOf("b", 1001, 100, false), `"message":"Request too large`, "9", "1000"},
		} {
			reply := call(server, "POST", "/v1/chat/completions", c.prompt)
			assert.True(t, json.Valid(reply.Body.Bytes()))
			assert.Contains(t, reply.Body.String(), c.body)
			assert.Equal(t, c.requests, reply.Header().Get("x-ratelimit-remaining-requests"))
			assert.Equal(t, c.tokens, reply.Header().Get("x-ratelimit-remaining-tokens"))
		}
	})
}

func TestAnthropicChargesOutputAsItIsProduced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		models := ts.Models{Each: ts.Model{Requests: 10, Tokens: 60_000, Output: 600_000}, ReadsLate: true}
		server := ts.NewMessages(models, ts.Options{Work: ts.Span{Min: second, Max: second}})
		reply := call(server, "POST", "/v1/messages", promptOf("a", 20_000, 500_000, false))
		var message struct {
			Usage struct {
				Output float64 `json:"output_tokens"`
			}
		}
		require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &message))
		// A second's refill has come in.
		assert.Equal(t, "41000", reply.Header().Get("anthropic-ratelimit-input-tokens-remaining"))
		assert.Equal(t, "41000", reply.Header().Get("anthropic-ratelimit-tokens-remaining"))
		var output float64
		require.NoError(t, json.Unmarshal([]byte(reply.Header().Get("anthropic-ratelimit-output-tokens-remaining")), &output))
		assert.InDelta(t, 600_000-message.Usage.Output+10_000, output, 500)
	})
}

func TestAStreamsHeadersComeFirstAndItsEventsAreJSON(t *testing.T) {
	models, options := ts.Models{Each: ts.Model{Requests: 10, Tokens: 1000, Output: 1000}}, ts.Options{Work: ts.Span{Min: 10 * second, Max: 10 * second}}
	for last, serve := range map[string]func(ts.Models, ts.Options) *ts.Server{"[DONE]": ts.NewChatCompletions, `{"type":"message_stop"}`: ts.NewMessages} {
		synctest.Test(t, func(t *testing.T) {
			hc, started := &http.Client{Transport: ts.Direct{Handler: serve(models, options)}}, time.Now()
			resp, err := hc.Post("http://api.test/", "application/json", strings.NewReader(promptOf("a", 10, 10, true)))
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.Less(t, time.Since(started), second)
			var data string
			for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
				if event, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
					data = event
					assert.True(t, data == "[DONE]" || json.Valid([]byte(data)), data)
				}
			}
			assert.Equal(t, last, data)
			assert.InDelta(t, 10, time.Since(started).Seconds(), 0.01)

			// Any other ResponseWriter gets the same events.
			flushed := httptest.NewRecorder()
			serve(models, options).ServeHTTP(flushed, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(promptOf("a", 10, 10, true))))
			assert.True(t, flushed.Flushed)
			assert.True(t, strings.HasSuffix(flushed.Body.String(), last+"\n\n"))
		})
	}
}
