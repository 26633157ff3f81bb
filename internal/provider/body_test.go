package provider

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestParseError(t *testing.T) {
	for content, want := range map[string]Problem{
		`{"type":"https://x.test/e","title":"No","status":403,"code":"scope","detail":"read only"}`:      {Code: "scope", Title: "No", Detail: "read only"},
		`{"errors":[{"id":7,"status":"400","title":"Bad","source":{"pointer":"/data/0"}},{"id":"b"}]}`:   {ID: "7", Title: "Bad", Pointer: "/data/0"},
		`{"error":{"message":"No model","type":"invalid_request_error","code":"model_not_found"}}`:       {Code: "model_not_found", Detail: "No model"},
		`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`:                    {Code: "overloaded_error", Detail: "Overloaded"},
		`{"error":{"code":403,"message":"Slow","errors":[{"reason":"rateLimitExceeded"}]}}`:              {Code: "rateLimitExceeded", Detail: "Slow"},
		`{"error":{"code":429,"message":"Slow","status":"RESOURCE_EXHAUSTED"}}`:                          {Code: "RESOURCE_EXHAUSTED", Detail: "Slow"},
		`{"__type":"ValidationException","Message":"No key"}`:                                            {Code: "ValidationException", Detail: "No key"},
		`[{"errorCode":"NOT_FOUND","message":"Gone"}]`:                                                   {Code: "NOT_FOUND", Detail: "Gone"},
		`{"id":"job-1","message":"Validation Failed","errors":[{"code":"missing"}],"error":"as a word"}`: {Detail: "Validation Failed"},
		`<html>`: {},
	} {
		body, readable := ParseError([]byte(content))
		assert.Equal(t, want, body.Main, content)
		assert.Equal(t, content != "<html>", readable, content)
	}
}

func TestShopifyStatesPointsBesideTheData(t *testing.T) {
	finding := Explain(&Response{Status: 200, GraphQL: true, Body: []byte(`{"data":{"a":1},"extensions":{"cost":{"requestedQueryCost":50,
		"actualQueryCost":12,"throttleStatus":{"maximumAvailable":2000.0,"currentlyAvailable":1988,"restoreRate":100.0}}}}`)})
	assert.Equal(t, []limit.Reading{
		{Name: "shopify points", Unit: limit.Points, Limit: 2000, Remaining: 1988, Refills: true, Rate: 100, Cost: 12, Reserved: 50},
	}, finding.Readings)
}

func TestSizeOf(t *testing.T) {
	long := `{"model":"early","messages":"` + strings.Repeat("x", maxLook) + `","max_tokens":5}`
	for name, c := range map[string]struct {
		body   string
		length int64
		want   Size
	}{
		"after the messages": {`{"messages":[{"model":"quoted"}],"model":"m","max_tokens":200}`, 62, Size{62, 200, "m", false}},
		"a mutation":         {`{"query": "# new\n mutation($a: ID) { add }"}`, 1, Size{Bytes: 1, Mutation: true}},
		"a query":            {`{"query":"{ search(text: \"mutation\") }"}`, 1, Size{Bytes: 1}},
		"the newer name":     {`{"max_completion_tokens":9}`, -1, Size{Bytes: 27, MaxTokens: 9}},
		"other types":        {`{"model":7,"max_tokens":-3}`, 27, Size{Bytes: 27}},
		"quoted in a string": {`{"a":"\",\"model\":\"x\\", "model" : "m","b":"model"}`, 1, Size{Bytes: 1, Model: "m"}},
		"not JSON":           {"a=b", 0, Size{Bytes: 3}},
		"past the bound":     {long, int64(len(long)), Size{Bytes: int64(len(long)), Model: "early"}},
	} {
		assert.Equal(t, c.want, SizeOf(c.length, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(c.body)), nil }), name)
	}
	assert.Equal(t, Size{Bytes: 5}, SizeOf(5, nil), "a body that can be read only once")
}
