package template

import (
	"encoding/json"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/input"
)

// only is a row whose every field has the same value.
type only input.Value

func (o only) First(names input.Names) (input.Value, int, error) {
	return input.Value(o), len(names) - 1, nil
}

func asIs(text string) (string, error) { return text, nil }

func TestACellStaysText(t *testing.T) {
	body, err := Body(`{"a":{"b":"<{{x}}>"},"c":"\""}`)
	require.NoError(t, err)
	address, err := URL("https://host/é x/{{x}}/end?q={{x}}&r=1")
	require.NoError(t, err)
	pieces := []string{`"`, `\`, "/", "?", "#", "&", "=", "%", "%2F", "@", "}", "{{x}}", "\n", "\x01", " ", "+", "é", ","}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		cell := "a"
		for range random.IntN(6) {
			cell += pieces[random.IntN(len(pieces))]
		}
		cell += "z"

		filled, err := body.Fill(only{Text: cell})
		require.NoError(t, err)
		quoted, _ := json.Marshal("<" + cell + ">")
		require.JSONEq(t, `{"a":{"b":`+string(quoted)+`},"c":"\""}`, string(filled))

		filled, err = address.Fill(only{Text: cell})
		require.NoError(t, err)
		parsed, err := url.Parse(string(filled))
		require.NoError(t, err)
		require.Equal(t, "host", parsed.Host)
		require.Equal(t, "/é x/"+cell+"/end", parsed.Path)
		require.Equal(t, 3, strings.Count(parsed.EscapedPath(), "/"))
		require.Equal(t, url.Values{"q": {cell}, "r": {"1"}}, parsed.Query())
	}
}

func TestAnIPv6HostIsKept(t *testing.T) {
	address, err := URL("http://[::1]:80/{{x}}")
	require.NoError(t, err)
	filled, err := address.Fill(only{Text: "a"})
	require.NoError(t, err)
	assert.Equal(t, "http://[::1]:80/a", string(filled))
}

func TestUnquotedPlaceholders(t *testing.T) {
	body, err := Body(`{"n":{{ x }}}`)
	require.NoError(t, err)
	for cell, want := range map[string]string{" 12.50 ": "12.50", "-3": "-3", "TRUE": "true", "null": "null", "1.234": "1.234"} {
		filled, err := body.Fill(only{Text: cell})
		require.NoError(t, err)
		assert.Equal(t, `{"n":`+want+`}`, string(filled))
	}
	for _, cell := range []string{"", "007", "1,50", `1,"admin":true`, "[1]", "$5", "1.23457E+15"} {
		_, err := body.Fill(only{Text: cell})
		assert.ErrorContains(t, err, "{{x}} is ", cell)
	}
	_, err = body.Fill(only{Text: "1.234", DecimalComma: true})
	assert.ErrorContains(t, err, "could mean 1234 or 1.2340")

	filled, err := body.Fill(only(input.ValueOf([]byte(`{"a":[1]}`))))
	require.NoError(t, err)
	assert.Equal(t, `{"n":{"a":[1]}}`, string(filled))
}

func TestValuesThatWouldChangeTheRequest(t *testing.T) {
	address, err := URL("https://host/a/{{x}}")
	require.NoError(t, err)
	for _, cell := range []string{"", " ", ".", "..", "../admin", `a\..`, "/"} {
		_, err := address.Fill(only{Text: cell})
		assert.ErrorContains(t, err, "another path", cell)
	}
	_, err = address.Fill(only(input.ValueOf([]byte("null"))))
	assert.ErrorIs(t, err, errNotText)

	header, err := Header("ref {{x}}", asIs)
	require.NoError(t, err)
	_, err = header.Fill(only{Text: "a\nX-Admin: 1"})
	assert.ErrorContains(t, err, "control character")
}

func TestBadTemplates(t *testing.T) {
	for _, text := range []string{
		"https://{{x}}/a", "https://host{{x}}", "https://host:{{x}}/", "{{x}}", "https://host/{id}", "https://host/{{x", "https://host/%{{x}}", "https://host/#{{x}}",
	} {
		_, err := URL(text)
		assert.Error(t, err, text)
	}
	for _, text := range []string{`{"{{x}}":1}`, `{"a":{{x}}{{y}}}`, `{"a":-{{x}}}`, `{"a":"\{{x}}"}`, `{"a":"\u00{{x}}"}`, `{"a":"{{}}"}`, `{"a":1`} {
		_, err := Body(text)
		assert.Error(t, err, text)
	}
}
