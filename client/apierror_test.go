package client_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
	"github.com/evenpace-go/evenpace/throttle"
)

func TestResponseError(t *testing.T) {
	const kardErrors = `{"errors":[{"status":"400","title":"Bad Request","detail":"no amount"},{"status":"400"}]}`
	for name, row := range map[string]struct {
		answer  step
		text    string
		unknown bool
	}{
		"success":          {ok, "", false},
		"Kard":             {answer(400, kardErrors), "status 400: Bad Request: no amount (and 1 more)", false},
		"Kard's partial":   {answer(207, kardErrors), "status 207: Bad Request: no amount (and 1 more)", false},
		"a 207 with none":  {answer(207, `{"data":[]}`), "status 207: Multi-Status: {\"data\":[]} (a 207 does not say that all went well; client.WithJudge can say what a success is) (the write may have been applied)", true},
		"Noryo":            {answer(403, `{"title":"No","status":403,"code":"insufficient_scope","detail":"read only"}`), "status 403: insufficient_scope: read only", false},
		"a gateway's page": {answer(502, "<html>"), "status 502: Bad Gateway (the write may have been applied)", true},
		"a refusal":        {refusal("9999"), "status 429: Too Many Requests", false},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, nil, row.answer)
			resp, err := hc.Do(request(t.Context(), post, itemsURL))
			require.NoError(t, err)
			defer resp.Body.Close()
			err = client.ResponseError(resp)
			if row.text == "" {
				assert.NoError(t, err)
				return
			}
			assert.EqualError(t, err, row.text)
			assert.Equal(t, row.unknown, errors.Is(err, retry.ErrUnknown))
			typed, _ := errors.AsType[*client.APIError](err)
			assert.Equal(t, typed.Status == 429, errors.Is(err, retry.ErrNotSent))
			body, _ := io.ReadAll(resp.Body)
			assert.Equal(t, typed.Body, body)
			assert.Equal(t, server.seen()[0].key, typed.Key)
		})
	}
}

func TestResponseErrorNamesEveryFailedItem(t *testing.T) {
	virtually(t, "a 207 over 64 KiB", func(t *testing.T) {
		var entries []string
		for i := range 500 {
			entries = append(entries, fmt.Sprintf(`{"id":"tx-%d","title":"Bad","detail":%q,"source":{"pointer":"/data/%[1]d"}}`, i, strings.Repeat("x", 300)))
		}
		sent := `{"errors":[` + strings.Join(entries, ",") + `]}`
		hc, _ := scripted(t, nil, answer(207, sent))
		resp, err := hc.Do(request(t.Context(), post, itemsURL))
		require.NoError(t, err)
		defer resp.Body.Close()
		var partial *client.APIError
		require.ErrorAs(t, client.ResponseError(resp), &partial)
		require.Len(t, partial.Problems, 500)
		assert.Equal(t, client.Problem{ID: "tx-499", Title: "Bad", Detail: strings.Repeat("x", 300), Pointer: "/data/499"}, partial.Problems[499])
		assert.Len(t, partial.Body, 64<<10)
		body, _ := io.ReadAll(resp.Body)
		assert.Equal(t, sent, string(body))
	})
}

func TestResponseErrorFollowsTheVerdict(t *testing.T) {
	const throttled = `"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]`
	errorOf := func(t *testing.T, answer step) error {
		hc, _ := scripted(t, with(client.WithoutRetries()), answer)
		resp, err := hc.Do(request(t.Context(), post, "http://api.test/graphql"))
		require.NoError(t, err)
		defer resp.Body.Close()
		return client.ResponseError(resp)
	}
	virtually(t, "a refusal with a 200", func(t *testing.T) {
		err := errorOf(t, answer(200, `{`+throttled+`}`))
		assert.ErrorIs(t, err, retry.ErrNotSent)
		assert.EqualError(t, err, "status 200: THROTTLED: Throttled")
	})
	virtually(t, "a 429 with data", func(t *testing.T) {
		err := errorOf(t, answer(429, `{"data":{"pay":1},`+throttled+`}`))
		require.Error(t, err)
		assert.NotErrorIs(t, err, retry.ErrNotSent)
	})
}

func TestResponseErrorDoubtsASuccessThatDeniesAWrite(t *testing.T) {
	reply := func(mediaType string, body io.Reader) step {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {mediaType}}, Body: io.NopCloser(body), ContentLength: -1}, nil
		}
	}
	const asJSON, denial = "application/json", `{"ok":false,"error":"no_channel"}`
	text, never := strings.NewReader, iotest.ErrReader(errors.New("it was read"))
	vouch := client.WithJudge(func(int, http.Header, []byte) throttle.Verdict { return throttle.Answered })
	for name, c := range map[string]struct {
		method  string
		answer  step
		options []client.Option
		want    string
	}{
		"a denial":     {post, reply(asJSON, text(denial)), nil, "no_channel"},
		"a page":       {post, reply("text/html", text("<html><title>Sign in</title>")), nil, "Sign in"},
		"a cut body":   {post, reply(asJSON, io.MultiReader(text("{}"), iotest.ErrReader(io.ErrUnexpectedEOF))), nil, "cut short"},
		"a long one":   {post, reply(asJSON, io.MultiReader(text(`{"ok":false,"a":"`+strings.Repeat("x", 1<<20)), never)), nil, "it failed"},
		"a redirect":   {post, answer(302, ""), nil, "302"},
		"a judge":      {post, reply(asJSON, text(denial)), with(vouch), ""},
		"a read":       {http.MethodGet, reply(asJSON, never), nil, ""},
		"a stream":     {post, reply("application/x-ndjson", never), nil, ""},
		"a download":   {post, reply("application/pdf", never), nil, ""},
		"a long start": {post, reply(asJSON, io.MultiReader(text(`{"a":"`+strings.Repeat("x", 1<<20)), never)), nil, ""},
		"once closed":  {post, reply(asJSON, iotest.ErrReader(errors.New("http: read on closed response body"))), nil, ""},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, _ := scripted(t, c.options, c.answer)
			resp, err := hc.Transport.RoundTrip(request(t.Context(), c.method, itemsURL))
			require.NoError(t, err)
			defer resp.Body.Close()
			if err = client.ResponseError(resp); c.want == "" {
				assert.NoError(t, err)
				return
			}
			assert.ErrorIs(t, err, retry.ErrUnknown)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestResponseErrorSaysWhenToTryAgain(t *testing.T) {
	for name, c := range map[string]struct {
		answer step
		wait   time.Duration
	}{
		"a stated wait": {refusal("9999"), 9999 * time.Second},
		"in the body":   {answer(429, `{"parameters":{"retry_after":14}}`), 14 * time.Second},
		"none stated":   {answer(429, ""), time.Second},
		"a rejection":   {answer(400, ""), 0},
		"no credit":     {answer(429, `{"error":{"code":"insufficient_quota"}}`), 0},
		"no promise":    {answer(429, `{"code":"resource_exhausted"}`), 0},
	} {
		virtually(t, name, func(t *testing.T) {
			hc, _ := scripted(t, with(client.WithoutRetries()), c.answer)
			resp, err := hc.Do(request(t.Context(), post, itemsURL))
			require.NoError(t, err)
			defer resp.Body.Close()
			wait, known := retry.After(client.ResponseError(resp))
			assert.Equal(t, []any{c.wait, c.wait > 0}, []any{wait, known})
		})
	}
}

func TestARefusalWithNoPromiseDoesNotRepeatAWrite(t *testing.T) {
	for name, body := range map[string]string{"Connect": `{"code":"resource_exhausted"}`, "Elasticsearch": `{"updated":1000}`} {
		virtually(t, name, func(t *testing.T) {
			hc, server := scripted(t, nil, answer(429, body), ok)
			resp, err := hc.Do(request(t.Context(), post, itemsURL))
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.ErrorIs(t, client.ResponseError(resp), retry.ErrUnknown)
			assert.Len(t, server.seen(), 1)
		})
	}
}

func TestKardRemembersAWriteThatOnlyResponseErrorDoubts(t *testing.T) {
	virtually(t, "a login page", func(t *testing.T) {
		hc, server := scripted(t, with(client.Kard()), answer(200, "<html>log in</html>", "Content-Type: text/html"), ok)
		for range 2 {
			assert.ErrorIs(t, resultOf(hc, request(t.Context(), post, itemsURL)), retry.ErrUnknown)
		}
		assert.Len(t, server.seen(), 1)
	})
}
