package verdict

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	asJSON, asHTML = "Content-Type: application/json", "Content-Type: text/html; charset=utf-8"
	login          = `<!DOCTYPE html><html><title>Sign in</title><input type="password">`
)

// hear takes a response through both steps, as a job does.
func (e exchange) hear(body io.Reader, request Request, user Word) Ruling {
	resp := e.response(body)
	defer resp.Body.Close()
	req := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: e.path}}
	said := Of(req, resp, time.Now, Rules{})
	answer := Read(resp, resp.Body, 1<<10, readUpTo)
	answer.Verdict, answer.Request = said, request
	answer.GraphQL = e.path == graphQL
	return Judge(&answer, user)
}

func TestFates(t *testing.T) {
	write, read, form, pack := Request{}, Request{Read: true}, Request{Form: true}, Request{Packed: true}
	ok := func(body string) exchange { return exchange{rest, 200, asJSON, body} }
	query := func(body string) exchange { return exchange{graphQL, 200, asJSON, body} }
	long := `{"text":"` + strings.Repeat("x", 2<<10) + `"}`
	for name, c := range map[string]struct {
		exchange
		request Request
		user    Word
		want    Fate
	}{
		"an object":              {ok(`{"ok":true,"id":1}`), write, Word{}, Done},
		"no body":                {ok(""), write, Word{}, Done},
		"text":                   {exchange{rest, 200, "Content-Type: text/plain", "[queued] as 7"}, write, Word{}, Done},
		"OK, labelled as a page": {exchange{rest, 200, asHTML, "OK"}, write, Word{}, Done},
		"JSON, labelled so too":  {exchange{rest, 200, asHTML, `{"id":1}`}, write, Word{}, Done},
		"empty errors":           {ok(`{"error":null,"errors":[ ]}`), write, Word{}, Done},
		"no errors":              {ok(`{"error":"","errors":false}`), write, Word{}, Done},
		"none counted":           {ok(`{"error":{},"errors":0}`), write, Word{}, Done},
		"the row's own data":     {ok(`{"log":{"ok":false},"steps":[{"error":"x"}],"note":"\"userErrors\":[1]"}`), write, Word{}, Done},
		"ok is false":            {ok(`{"ok":false}`), write, Word{}, Unknown},
		"success is false":       {ok(`{"Success":false}`), write, Word{}, Unknown},
		"an error":               {ok(`{"error":{"code":3}}`), write, Word{}, Unknown},
		"errors":                 {ok(`{"id":1,"errors":[{}]}`), write, Word{}, Unknown},
		"errors is true":         {ok(`{"errors":true}`), write, Word{}, Unknown},
		"in a list":              {ok(`[{"success":false}]`), write, Word{}, Unknown},
		"after a mark":           {ok("\uFEFF" + `{"ok":false}`), write, Word{}, Unknown},
		"a mark alone":           {ok("\uFEFF" + `{"ok":true}`), write, Word{}, Done},
		"half an object":         {ok(`{"ok":tr`), write, Word{}, Unknown},
		"half a list":            {exchange{rest, 200, "", `[{"id":1`}, write, Word{}, Unknown},
		"a second document":      {ok(`{}{"ok":false}`), write, Word{}, Unknown},
		"JSON lines":             {exchange{rest, 200, "Content-Type: application/x-ndjson", "{}\n{}\n"}, write, Word{}, Done},
		"JSON lines that fail":   {exchange{rest, 200, "Content-Type: application/x-ndjson", "{}\n{\"error\":\"x\"}\n"}, write, Word{}, Unknown},
		"too long":               {ok(long), write, Word{Kind: Answered}, Unknown},
		"a page":                 {exchange{rest, 200, asHTML, "<p>Welcome"}, write, Word{}, Unknown},
		"a page with no label":   {exchange{rest, 200, "", login}, write, Word{}, Unknown},
		"a page for a form":      {exchange{rest, 200, asHTML, "<p>Thank you"}, form, Word{}, Done},
		"a login for a form":     {exchange{rest, 200, asHTML, login}, form, Word{}, Unknown},
		"a firewall's challenge": {exchange{rest, 202, "x-amzn-waf-action: challenge", ""}, write, Word{}, Unknown},
		"a gRPC status":          {exchange{rest, 200, "grpc-status: 3", ""}, write, Word{}, Unknown},
		"a 207":                  {exchange{rest, 207, asJSON, `{"data":[]}`}, write, Word{}, Unknown},

		"GraphQL":             {query(`{"data":{"pay":{"id":1,"userErrors":[]}}}`), write, Word{}, Done},
		"GraphQL, nulls":      {query(`{"data":{"pay":null},"errors":[{"message":"was submitted too quickly","locations":[{"line":1}]}]}`), write, Word{}, Unknown},
		"GraphQL, a crash":    {query(`{"errors":[{"message":"Internal error"}]}`), write, Word{}, Unknown},
		"GraphQL, invalid":    {query(`{"errors":[{"message":"No such field","locations":[{"line":1}]}]}`), write, Word{}, Rejected},
		"GraphQL, userErrors": {ok(`{"data":{"pay":{"id":null,"userErrors":[{"message":"no"}]}}}`), write, Word{}, Unknown},
		"GraphQL, throttled":  {query(`{` + throttled + `}`), write, Word{Kind: Answered}, Unprocessed},

		"a read's errors":   {ok(`{"ok":false}`), read, Word{}, Done},
		"a challenged read": {exchange{rest, 202, "x-amzn-waf-action: challenge", ""}, read, Word{}, Unknown},
		"a long read":       {ok(long), read, Word{}, Incomplete},
		"a first page":      {exchange{rest, 200, `Link: <a>; rel="prev", <b>; rel="next"`, "[]"}, read, Word{}, Incomplete},
		"a last page":       {exchange{rest, 200, `Link: </next>; rel="prev"`, "[]"}, read, Word{}, Done},

		"a pack":                        {ok(`{"results":[{"status":201},{"status":"queued"}],"failed":[],"fail_fast":true}`), pack, Word{}, Done},
		"a pack's failed element":       {ok(`{"results":[{"success":false}]}`), pack, Word{Sought: true}, Unknown},
		"a pack's element's status":     {ok(`{"responses":[{"status":429}]}`), pack, Word{}, Unknown},
		"a pack's element's word":       {ok(`{"results":[{"status":"FAILED"}]}`), pack, Word{}, Unknown},
		"a pack's count of failures":    {ok(`{"FailedRecordCount":2}`), pack, Word{}, Unknown},
		"a pack's named failures":       {ok(`{"errors":[{"id":1}]}`), pack, Word{Sought: true, Named: true}, Done},
		"a pack that denies the rest":   {ok(`{"ok":false,"errors":[{"id":1}]}`), pack, Word{Sought: true, Named: true}, Unknown},
		"a pack that is refused":        {ok(`{"ok":false}`), pack, Word{Kind: Refused}, Unprocessed},
		"a pack that is partly refused": {ok(`{"responses":[{"status":200},{"status":429}]}`), pack, Word{Kind: Refused}, Unknown},

		"the user's success":   {exchange{rest, 200, asHTML, login}, write, Word{Kind: Answered}, Done},
		"the user's rejection": {ok(`{}`), write, Word{Kind: Hopeless}, Rejected},
		"the user's failure":   {ok(`{}`), read, Word{Kind: Failed}, Unknown},
		"the user's refusal":   {exchange{rest, 400, "", ""}, write, Word{Kind: Refused}, Unprocessed},
		"no success in a 404":  {exchange{rest, 404, "", ""}, write, Word{Kind: Answered}, Rejected},

		"101":              {exchange{rest, 101, "", ""}, write, Word{}, Unknown},
		"302":              {exchange{rest, 302, "", ""}, write, Word{}, Unknown},
		"308":              {exchange{rest, 308, "", ""}, write, Word{}, Rejected},
		"401":              {exchange{rest, 401, "", ""}, write, Word{}, Unprocessed},
		"418 with a wait":  {exchange{rest, 418, "Retry-After: 9", ""}, write, Word{}, Unprocessed},
		"429":              {exchange{rest, 429, "", ""}, write, Word{Kind: Failed}, Unprocessed},
		"501":              {exchange{rest, 501, "", ""}, write, Word{}, Unknown},
		"503 with a wait":  {exchange{rest, 503, "Retry-After: 9", ""}, write, Word{}, Unknown},
		"no credit":        {exchange{rest, 400, "", `{"error":{"message":"Your credit balance is too low"}}`}, write, Word{}, Unprocessed},
		"too large":        {exchange{rest, 429, "", `{"error":{"message":"Request too large"}}`}, write, Word{}, Rejected},
		"Connect's 429":    {exchange{rest, 429, "", `{"code":"resource_exhausted"}`}, write, Word{}, Unknown},
		"a 409 after work": {exchange{rest, 409, "", `{"updated":3,"version_conflicts":1}`}, write, Word{}, Unknown},
		"a 400 with data":  {exchange{graphQL, 400, "", `{"data":{"a":1},"errors":[{}]}`}, pack, Word{Kind: Refused}, Unknown},
	} {
		var deflated bytes.Buffer
		writer := zlib.NewWriter(&deflated)
		_, _ = io.WriteString(writer, c.body)
		_ = writer.Close()
		for encoding, sent := range map[string]string{"identity": c.body, "gzip": zipped(c.body), "Deflate": deflated.String()} {
			e := c.exchange
			e.headers += "\nContent-Encoding: " + encoding
			assert.Equal(t, c.want, e.hear(strings.NewReader(sent), c.request, c.user).Fate, "%s, %s", name, encoding)
		}
	}
}

func TestASuccessThatWasNotReadWholeIsUnknown(t *testing.T) {
	cut := func(start string) io.Reader {
		return io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	for name, c := range map[string]struct {
		encoding string
		body     io.Reader
		want     Fate
	}{
		"after the headers":   {"", cut(""), Unknown},
		"after a whole value": {"", cut("{}"), Unknown},
		"half of a gzip":      {"gzip", strings.NewReader(zipped("{}")[:15]), Unknown},
		"not gzip":            {"gzip", strings.NewReader("{}"), Unknown},
		"nothing to unzip":    {"gzip", strings.NewReader(""), Done},
		"brotli":              {"br", strings.NewReader("\x8b\x00"), Unknown},
	} {
		assert.Equal(t, c.want, exchange{rest, 200, "Content-Encoding: " + c.encoding, ""}.hear(c.body, Request{}, Word{}).Fate, name)
	}
}

func TestABodyWithNoLengthMustBeWholeJSON(t *testing.T) {
	for name, c := range map[string]struct {
		method, sent string
		want         Fate
	}{
		"a write, cut after its headers": {http.MethodPost, asJSON + "\n\n", Unknown},
		"a read, cut in its body":        {http.MethodGet, asJSON + "\n\n" + `{"a":[1`, Unknown},
		"whole":                          {http.MethodPost, asJSON + "\n\n{}", Done},
		"said to be empty":               {http.MethodPost, asJSON + "\nContent-Length: 0\n\n", Done},
		"not said to be JSON":            {http.MethodPost, "\n", Done},
		"only the headers were asked":    {http.MethodHead, asJSON + "\n\n", Done},
	} {
		resp, err := http.ReadResponse(bufio.NewReader(strings.NewReader("HTTP/1.1 200 OK\n"+c.sent)), &http.Request{Method: c.method})
		require.NoError(t, err)
		answer := Read(resp, resp.Body, 1<<10, readUpTo)
		answer.Read = IsRead(c.method)
		assert.Equal(t, c.want, Judge(&answer, Word{}).Fate, name)
		require.NoError(t, resp.Body.Close())
	}
}
