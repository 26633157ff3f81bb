package verdict

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	rest, graphQL = "/items", "/admin/api/graphql.json"

	counted   = "X-RateLimit-Limit: 60\nX-RateLimit-Remaining: 8\nX-RateLimit-Reset: 30"
	spent     = "X-RateLimit-Limit: 60\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30"
	throttled = `"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}]`
	secondary = `{"message":"You have exceeded a secondary rate limit."}`
)

func shopifyCost(requested string) string {
	return `"extensions":{"cost":{"requestedQueryCost":` + requested +
		`,"actualQueryCost":null,"throttleStatus":{"maximumAvailable":1000,"currentlyAvailable":20,"restoreRate":50}}}`
}

var (
	answered     = Verdict{Kind: Answered}
	executed     = Verdict{Kind: Answered, Final: true}
	worked       = Verdict{Kind: Refused, Final: true}
	strained     = Verdict{Kind: Refused}
	failed       = Verdict{Kind: Failed}
	refused      = Verdict{Kind: Refused, Unprocessed: true}
	notProcessed = Verdict{Kind: NotProcessed, Unprocessed: true}
	tooLarge     = Verdict{Kind: Hopeless, Unprocessed: true, Final: true}
	stopped      = Verdict{Kind: Hopeless, Unprocessed: true, Final: true, Account: true, Free: true}
)

func (v Verdict) asking(wait time.Duration) Verdict { v.RetryAfter, v.Wait = wait, wait; return v }

func (v Verdict) until(wait time.Duration) Verdict { v.Wait = wait; return v }

func (v Verdict) binding() Verdict { v.BindsScope = true; return v }

type exchange struct {
	path          string
	status        int
	headers, body string
}

var meanings = map[string]struct {
	exchange
	want Verdict
}{
	"200":                      {exchange{rest, 200, "", `{` + throttled + `}`}, answered},
	"404":                      {exchange{rest, 404, "", ""}, answered},
	"401":                      {exchange{rest, 401, "", ""}, Verdict{Kind: Answered, Account: true, Free: true}},
	"429":                      {exchange{rest, 429, "Retry-After: 2", ""}, refused.asking(2 * time.Second)},
	"429 with a reset":         {exchange{rest, 429, spent, ""}, refused.until(30 * time.Second)},
	"500":                      {exchange{rest, 500, "", ""}, failed},
	"501":                      {exchange{rest, 501, "", ""}, answered},
	"bare 503":                 {exchange{rest, 503, "", "<html>"}, Verdict{Kind: Failed, Overloaded: true}},
	"503 with Retry-After":     {exchange{rest, 503, "Retry-After: 2", ""}, Verdict{Kind: Refused}.asking(2 * time.Second)},
	"told to retry":            {exchange{rest, 409, "X-Should-Retry: true", ""}, failed},
	"told not to":              {exchange{rest, 500, "Stripe-Should-Retry: false", ""}, Verdict{Kind: Failed, Final: true}},
	"replayed":                 {exchange{rest, 500, "Idempotent-Replayed: true\nX-Should-Retry: true", ""}, Verdict{Kind: Failed, Final: true, Replayed: true}},
	"IETF, too many open":      {exchange{rest, 429, "RateLimit: \"c\";r=0\nRateLimit-Policy: \"c\";q=8;qu=\"concurrent-requests\"", ""}, Verdict{Kind: Refused, Unprocessed: true, TooManyOpen: true}},
	"Kard":                     {exchange{rest, 429, "", `{"errors":[{"status":"429","detail":"Too many requests for this issuer"}]}`}, Verdict{Kind: Refused, Unprocessed: true, Ramped: true}},
	"not Kard":                 {exchange{rest, 429, "", `{"message":"the issuer is busy"}`}, refused},
	"Noryo":                    {exchange{rest, 429, "Noryo-RateLimit-Limit: 60\nNoryo-RateLimit-Remaining: 0\nRetry-After: 1", ""}, refused.binding().asking(time.Second)},
	"Noryo, no headers":        {exchange{rest, 429, "", `{"code":"rate_limited"}`}, refused},
	"Noryo, inactive":          {exchange{rest, 403, "", `{"status":403,"code":"account_inactive"}`}, stopped},
	"Noryo, invalid JSON":      {exchange{rest, 400, "", `{"code":"invalid_json"}`}, Verdict{Kind: Answered, Free: true}},
	"Shopify":                  {exchange{graphQL, 200, "", `{` + throttled + `,` + shopifyCost("120") + `}`}, refused.until(2 * time.Second)},
	"Shopify, null data":       {exchange{graphQL, 200, "", `{"data":null,` + throttled + `}`}, refused},
	"Shopify, with data":       {exchange{graphQL, 200, "", `{"data":{"a":null},` + throttled + `}`}, executed},
	"Shopify, too costly":      {exchange{graphQL, 200, "", `{` + throttled + `,` + shopifyCost("1001") + `}`}, tooLarge},
	"GraphQL, other error":     {exchange{graphQL, 200, "", `{"errors":[{"message":"THROTTLED is not a field"}]}`}, answered},
	"GraphQL, 429 and data":    {exchange{graphQL, 429, "", `{"data":{"a":1}}`}, worked},
	"GraphQL, 502 and data":    {exchange{graphQL, 502, "", `{"data":{"a":1}}`}, Verdict{Kind: Failed, Final: true, Overloaded: true}},
	"GitHub, spent":            {exchange{rest, 403, spent, `{"message":"API rate limit exceeded for user"}`}, refused.until(30 * time.Second)},
	"GitHub, secondary":        {exchange{rest, 403, counted, secondary}, refused.binding().asking(time.Minute)},
	"GitHub, timed":            {exchange{rest, 429, counted + "\nRetry-After: 5", secondary}, refused.binding().asking(5 * time.Second)},
	"GitHub, quoting":          {exchange{rest, 403, counted, `{"message":"No access to 'secondary rate limit'"}`}, answered},
	"GitHub GraphQL":           {exchange{graphQL, 200, spent, `{"errors":[{"type":"RATE_LIMITED"}]}`}, refused.until(30 * time.Second)},
	"GitHub GraphQL, timed":    {exchange{graphQL, 200, counted + "\nRetry-After: 5", `{"errors":[{"message":"wait"}]}`}, refused.binding().asking(5 * time.Second)},
	"GitHub, last point":       {exchange{graphQL, 200, spent, `{"data":null,"errors":[{"message":"Something went wrong"}]}`}, answered},
	"Discord, global":          {exchange{rest, 429, "X-RateLimit-Scope: global", `{"retry_after":0.5,"global":true}`}, refused.binding().asking(time.Second / 2)},
	"Discord, shared":          {exchange{rest, 429, "X-RateLimit-Scope: shared\nRetry-After: 3", `{"retry_after":2.5,"global":false}`}, refused.asking(3 * time.Second)},
	"Google":                   {exchange{rest, 403, "", `{"error":{"code":403,"errors":[{"reason":"userRateLimitExceeded"}]}}`}, refused},
	"Google, a wait":           {exchange{rest, 429, "", `{"error":{"details":[{"@type":"x"},{"retryDelay":"37s"}]}}`}, refused.asking(37 * time.Second)},
	"Google, quoting":          {exchange{rest, 403, "", `{"error":{"message":"rateLimitExceeded","errors":[{"reason":"forbidden"}]}}`}, answered},
	"AWS JSON":                 {exchange{rest, 400, "X-Amz-Retry-After: 250", `{"__type":"com.amazonaws#ThrottlingException"}`}, refused.asking(time.Second / 4)},
	"AWS header":               {exchange{rest, 400, "X-Amzn-ErrorType: TooManyRequestsException:http://internal.test/#x", "{}"}, refused},
	"AWS query":                {exchange{rest, 400, "", `<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>`}, refused},
	"AWS EC2":                  {exchange{rest, 503, "", `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`}, refused},
	"AWS S3":                   {exchange{rest, 503, "", `<?xml version="1.0" encoding="UTF-8"?><Error><Code>SlowDown</Code></Error>`}, refused},
	"AWS, quoting":             {exchange{rest, 400, "", `{"__type":"ValidationException","message":"<Error><Code>Throttling</Code></Error>"}`}, answered},
	"Salesforce":               {exchange{rest, 403, "", `[{"errorCode":"REQUEST_LIMIT_EXCEEDED"}]`}, refused},
	"Stripe, locked":           {exchange{rest, 429, "Stripe-Should-Retry: true", `{"error":{"code":"lock_timeout"}}`}, notProcessed},
	"Stripe, too many open":    {exchange{rest, 429, "Stripe-Rate-Limited-Reason: endpoint-concurrency", "{}"}, Verdict{Kind: Refused, Unprocessed: true, TooManyOpen: true}},
	"Stripe, declined":         {exchange{rest, 402, "", `{"error":{"type":"card_error"}}`}, answered},
	"Anthropic, overloaded":    {exchange{rest, 529, "X-Should-Retry: true", `{"type":"error","error":{"type":"overloaded_error"}}`}, notProcessed},
	"Anthropic, spend":         {exchange{rest, 429, "", `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, stopped},
	"Anthropic, no credit":     {exchange{rest, 400, "", `{"error":{"message":"Your credit balance is too low to access the API"}}`}, stopped},
	"another 529":              {exchange{rest, 529, "", ""}, failed},
	"OpenAI, no credit":        {exchange{rest, 429, "", `{"error":{"type":"insufficient_quota","code":"spend_limit"}}`}, stopped},
	"OpenAI, overloaded":       {exchange{rest, 429, "", `{"error":{"type":"server_error","message":"The engine is currently overloaded"}}`}, notProcessed},
	"OpenAI, too large":        {exchange{rest, 429, "", `{"error":{"type":"tokens","message":"Request too large for m"}}`}, tooLarge},
	"OpenAI, quoting":          {exchange{rest, 429, "", `{"error":{"message":"Rate limit reached: 'Request too large' insufficient_quota"}}`}, refused},
	"Cloudflare":               {exchange{rest, 429, "", `{"success":false,"errors":[{"code":971}]}`}, refused.binding().asking(5 * time.Minute)},
	"behind Cloudflare":        {exchange{rest, 429, "Cf-Ray: 1", `{}`}, refused},
	"504":                      {exchange{rest, 504, "", ""}, Verdict{Kind: Failed, Overloaded: true}},
	"422 with a wait":          {exchange{rest, 422, "Retry-After: 2", ""}, refused.asking(2 * time.Second)},
	"422 with no wait":         {exchange{rest, 422, "Retry-After: 0", ""}, answered},
	"408 with a wait":          {exchange{rest, 408, "Retry-After: 2", ""}, failed.asking(2 * time.Second)},
	"409 with a wait":          {exchange{rest, 409, "Retry-After: 2", ""}, answered.asking(2 * time.Second)},
	"Binance, a ban":           {exchange{rest, 418, "Retry-After: 120", `{"code":-1003}`}, refused.binding().asking(2 * time.Minute)},
	"Connect":                  {exchange{rest, 429, "", `{"code":"resource_exhausted","message":"full"}`}, strained},
	"a gRPC gateway":           {exchange{rest, 429, "Retry-After: 2", `{"code":8,"message":"full"}`}, strained.asking(2 * time.Second)},
	"gRPC":                     {exchange{rest, 200, "Grpc-Status: 8", ""}, strained},
	"Google's quota":           {exchange{rest, 429, "", `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}`}, refused},
	"Elasticsearch, at work":   {exchange{rest, 429, "", `{"took":9,"updated":1000,"failures":[{"status":429}]}`}, worked},
	"Elasticsearch, at length": {exchange{rest, 429, "", `{"deleted":1,"failures":[` + strings.Repeat(`{"status":429},`, 9000) + `{}]}`}, worked},
	"Elasticsearch, idle":      {exchange{rest, 429, "", `{"took":9,"updated":0,"failures":[{"status":429}]}`}, refused},
	"a refusal's own time":     {exchange{rest, 429, "", `{"created":1800000000}`}, refused},
	"work, and a wait":         {exchange{rest, 422, "Retry-After: 2", `{"results":[{"success":true},{"success":false}]}`}, worked.asking(2 * time.Second)},
	"GraphQL by its shape":     {exchange{rest, 429, "", `{"errors":[{"message":"slow"}],"data":{"a":{}}}`}, worked},
	"GraphQL in a list":        {exchange{graphQL, 429, "", `[{"data":{"a":1}},{"errors":[{"message":"slow"}]}]`}, worked},
	"Linear":                   {exchange{graphQL, 400, "", `{"errors":[{"extensions":{"code":"RATELIMITED"}}]}`}, refused},
	"Meta":                     {exchange{rest, 400, "", `{"error":{"type":"OAuthException","code":4}}`}, refused},
	"Meta, a bad request":      {exchange{rest, 400, "", `{"error":{"type":"OAuthException","code":100}}`}, answered},
	"Instagram, blocked":       {exchange{rest, 403, "", `{"error":{"type":"OAuthException","code":4,"error_subcode":2207051}}`}, strained},
	"not Meta":                 {exchange{rest, 400, "", `{"error":{"code":4}}`}, answered},
	"Salesforce, locked":       {exchange{rest, 400, "", `[{"errorCode":"UNABLE_TO_LOCK_ROW"}]`}, notProcessed},
	"Salesforce, also bad":     {exchange{rest, 400, "", `[{"errorCode":"UNABLE_TO_LOCK_ROW"},{"errorCode":"INVALID_FIELD"}]`}, answered},
	"Telegram":                 {exchange{rest, 429, "", `{"ok":false,"parameters":{"retry_after":14}}`}, refused.asking(14 * time.Second)},
	"Adyen, in progress":       {exchange{rest, 422, "Transient-Error: true", `{"errorCode":"704"}`}, failed},
	"Anthropic, a set limit":   {exchange{rest, 400, "", `{"error":{"message":"You have reached your specified API usage limits."}}`}, stopped},
	"OpenAI, by its link":      {exchange{rest, 429, "", `{"error":{"code":"insufficient_quota","message":"See https://platform.openai.com/docs"}}`}, stopped},
	"Alibaba":                  {exchange{rest, 429, "", `{"error":{"code":"insufficient_quota"}}`}, Verdict{Kind: Hopeless, Unprocessed: true, Final: true, Account: true, Free: true, MayPass: true}},
	"Azure, a zero wait":       {exchange{rest, 429, "Retry-After-Ms: 0\nRetry-After: 1", ""}, refused.asking(time.Second)},
	"a finer wait":             {exchange{rest, 429, "Retry-After-Ms: 1250\nRetry-After: 2", ""}, refused.asking(1250 * time.Millisecond)},
	"a longer wait":            {exchange{rest, 429, "Retry-After-Ms: 250\nRetry-After: 9", ""}, refused.asking(9 * time.Second)},
	"Xero, too many open":      {exchange{rest, 429, "X-Rate-Limit-Problem: concurrent", ""}, Verdict{Kind: Refused, Unprocessed: true, TooManyOpen: true}},
}

func (e exchange) response(body io.Reader) *http.Response {
	resp := &http.Response{StatusCode: e.status, Header: http.Header{}, Body: io.NopCloser(body), ContentLength: -1}
	for line := range strings.Lines(e.headers) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		resp.Header.Add(name, value)
	}
	return resp
}

func (e exchange) judge(resp *http.Response, rules Rules) Verdict {
	v := Of(&http.Request{Method: http.MethodPost, URL: &url.URL{Path: e.path}}, resp, time.Now, rules)
	v.Readings, v.Division = nil, nil
	return v
}

func zipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

func TestMeanings(t *testing.T) {
	for name, c := range meanings {
		for encoding, sent := range map[string]string{"identity": c.body, "gzip": zipped(c.body)} {
			resp := c.response(strings.NewReader(sent))
			resp.Header.Set("Content-Encoding", encoding)
			assert.Equal(t, c.want, c.judge(resp, Rules{}), "%s, %s", name, encoding)
			got, _ := io.ReadAll(resp.Body)
			assert.Equal(t, sent, string(got), "the caller gets the bytes as sent")
			assert.NoError(t, resp.Body.Close())
		}
	}
}

func TestTheJudgeHasTheLastWord(t *testing.T) {
	for name, c := range map[string]struct {
		exchange
		says Kind
		want Verdict
	}{
		"a refusal with a 200":   {exchange{rest, 200, "Retry-After: 2", "busy"}, Refused, refused.asking(2 * time.Second)},
		"a 429 that is no limit": {exchange{rest, 429, "", "busy"}, Failed, failed},
		"a 503 that is safe":     {exchange{rest, 503, "Retry-After: 2", "busy"}, Refused, refused.asking(2 * time.Second)},
		"over a header":          {exchange{rest, 500, "X-Should-Retry: false", "busy"}, NotProcessed, notProcessed},
		"giving up on a 429":     {exchange{rest, 429, "", "busy"}, Hopeless, tooLarge},
		"giving up on a 500":     {exchange{rest, 500, "", "busy"}, Hopeless, Verdict{Kind: Hopeless, Final: true}},
		"work that was done":     {exchange{rest, 429, "", `{"updated":1}`}, Refused, worked},
		"undecided":              {exchange{rest, 429, "", "busy"}, Undecided, refused},
	} {
		resp := c.response(strings.NewReader(c.body))
		c.want.Decided = c.says != Undecided && c.body == "busy"
		assert.Equal(t, c.want, c.judge(resp, Rules{Judge: func(status int, _ http.Header, body []byte) Kind {
			assert.Equal(t, c.status, status)
			assert.Equal(t, c.body, string(body))
			return c.says
		}}), name)
		assert.NoError(t, resp.Body.Close())
	}
}

func TestAnOrdinarySuccessCostsNothing(t *testing.T) {
	req := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: rest}}
	resp := exchange{rest, 200, "Content-Type: application/json", ""}.response(strings.NewReader("{}"))
	defer resp.Body.Close()
	assert.Zero(t, testing.AllocsPerRun(10, func() { Of(req, resp, nil, Rules{}) }))
}

func FuzzOf(f *testing.F) {
	for _, c := range meanings {
		f.Add(c.path, c.status, c.headers, c.body)
	}
	f.Fuzz(func(t *testing.T, path string, status int, headers, body string) {
		e := exchange{path, status, headers, body}
		resp := e.response(strings.NewReader(body))
		defer resp.Body.Close()
		v := e.judge(resp, Rules{})
		assert.True(t, v.Kind != Undecided && v.RetryAfter >= 0 && v.Wait >= v.RetryAfter, "%+v", v)
		answer := Glimpse(resp, MaxAnswer, time.Minute)
		answer.Verdict, answer.Packed = v, true
		assert.True(t, Judge(&answer, Word{}).Fate != Done || status/100 == 2)
		got, _ := io.ReadAll(resp.Body)
		assert.Equal(t, body, string(got))
	})
}
