package client_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/retry"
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
		"a 207 with none":  {answer(207, `{"data":[]}`), "", false},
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
