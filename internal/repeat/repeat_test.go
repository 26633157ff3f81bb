package repeat

import (
	"mime/multipart"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// identify takes "METHOD /path", a body, and headers as "Name: value".
func identify(t *testing.T, line, body string, headers ...string) (Write, bool) {
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequest(method, "http://api.test"+path, strings.NewReader(body))
	require.NoError(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header[name] = []string{value}
	}
	return Identify(req, "Idempotency-Key", "")
}

func TestWhichHeadersMakeAnotherWrite(t *testing.T) {
	const aws = "Authorization: AWS4-HMAC-SHA256 Credential="
	for _, c := range []struct {
		first, second string
		same          bool
	}{
		{"X-Stainless-Retry-Count: 0", "X-Stainless-Retry-Count: 1", true},
		{"Traceparent: 00-a", "Traceparent: 00-b", true},
		{"X-B3-Spanid: a", "X-B3-Spanid: b", true},
		{"X-Request-Id: a", "X-Request-Id: b", true},
		{"Amz-Sdk-Request: attempt=1", "Amz-Sdk-Request: attempt=2", true},
		{"X-Amz-Date: 1", "X-Amz-Date: 2", true},
		{"Cb-Access-Sign: a", "Cb-Access-Sign: b", true},
		{"x-shop: a", "X-Shop: a", true},
		{aws + "AKID/20260101/eu/sqs, SignedHeaders=a, Signature=1", aws + "AKID/20260102/eu/sqs, SignedHeaders=b, Signature=2", true},
		{`Authorization: OAuth oauth_token="t", oauth_nonce="1", oauth_signature="a"`, `Authorization: OAuth oauth_token="t", oauth_nonce="2", oauth_signature="b"`, true},
		{aws + "ONE/20260101/eu/sqs, Signature=1", aws + "TWO/20260101/eu/sqs, Signature=1", false},
		{"Authorization: Bearer a-sig-1==", "Authorization: Bearer a-sig-2==", false},
		{"Authorization: SharedKey a:c2ln", "Authorization: SharedKey a:c2lo", true},
		{"Authorization: HMAC a:c2ln", "Authorization: HMAC b:c2ln", false},
		{"Authorization: Token a:1", "Authorization: Token a:2", false},
		{`Signature: keyId="a",signature="1"`, `Signature: keyId="a",signature="2"`, true},
		{`Signature: keyId="a",signature="1"`, `Signature: keyId="b",signature="2"`, false},
		{"X-Hmac-Access-Key: a", "X-Hmac-Access-Key: b", false},
		{"X-Signature-Key-Id: a", "X-Signature-Key-Id: b", false},
		{"Opc-Retry-Token: a", "Opc-Retry-Token: b", false},
		{"Cookie: session=a", "Cookie: AWSALB=1; session=a; __cf_bm=2", true},
		{"Traceparent: a", "Cookie: AWSALB=1", true},
		{"Stripe-Account: a", "Stripe-Account: b", false},
		{"Cookie: session=a", "Cookie: session=b", false},
		{"X-Update-Mode: a", "X-Update-Mode: b", false},
		{"Paypal-Request-Id: a", "Paypal-Request-Id: b", false},
		{"Idempotency-Key: a", "Idempotency-Key: b", false},
	} {
		first, _ := identify(t, "POST /pay", "{}", c.first)
		second, _ := identify(t, "POST /pay", "{}", c.second)
		assert.Equal(t, c.same, first == second, c.second)
	}
}

func TestTheMethodTheURLAndTheWholeBodyCount(t *testing.T) {
	long := strings.Repeat("x", 2*longestQuery)
	seen := map[Write]bool{}
	for _, c := range [][2]string{{"POST /pay", ""}, {"PATCH /pay", ""}, {"POST /pay?date=1", ""}, {"POST /pay", long + "1"}, {"POST /pay", long + "2"}} {
		write, ok := identify(t, c[0], c[1])
		assert.True(t, ok && !seen[write], c[0])
		seen[write] = true
	}
}

func TestAFormIsKnownByItsFields(t *testing.T) {
	form := func(cut int, fields ...string) Write {
		var body strings.Builder
		writer := multipart.NewWriter(&body)
		for _, field := range fields {
			name, value, _ := strings.Cut(field, "=")
			require.NoError(t, writer.WriteField(name, value))
		}
		require.NoError(t, writer.Close())
		write, ok := identify(t, "POST /files", body.String()[:body.Len()-cut], "Content-Type: "+writer.FormDataContentType())
		require.True(t, ok)
		return write
	}
	assert.Equal(t, form(0, "a=1", "b=2"), form(0, "b=2", "a=1"))
	assert.NotEqual(t, form(0, "a=1", "b=2"), form(0, "a=2", "b=1"))
	assert.Equal(t, form(70, "a=long value"), form(70, "a=long value"), "only its start was kept")
	assert.NotEqual(t, form(70, "a=long value"), form(70, "a=lone value"))
}

func TestOtherMultipartBodiesAreKnownByTheirPartsInOrder(t *testing.T) {
	batch := func(outer, inner, first, second string) Write {
		body := strings.NewReplacer("OUT", outer, "IN", inner, "1", first, "2", second, "\n", "\r\n").Replace(
			"--OUT\nContent-Type: multipart/mixed; boundary=IN\n\n--IN\n\n1\n--IN\n\n2\n--IN--\n--OUT--\n")
		write, ok := identify(t, "POST /batch", body, "Content-Type: multipart/related; boundary="+outer)
		require.True(t, ok)
		return write
	}
	assert.Equal(t, batch("a", "b", "x", "y"), batch("c", "d", "x", "y"))
	assert.NotEqual(t, batch("a", "b", "x", "y"), batch("a", "b", "y", "x"))
}

func TestWhichPOSTsChangeNothing(t *testing.T) {
	for _, c := range []struct {
		line, body string
		write      bool
	}{
		{"PUT /pay", "{}", false},
		{"POST /v2/auth/token", "client_id=a", false},
		{"POST /login", "scope=a&grant_type=client_credentials", false},
		{"POST /login", `{"grant_type":"client_credentials"}`, false},
		{"POST /grants", `{"grant_type":"rsu"}`, true},
		{"POST /cards/token", `{"number":"4242"}`, true},
		{"POST /pay", `{"memo":"grant_type"}`, true},
		{"POST /graphql", `{"query":"{ shop { name } }"}`, false},
		{"POST /v2", `{"query":"# mutation\nquery Q($a: In = {b: 1}) { mutation(q: \"} mutation {\") { id } }"}`, false},
		{"POST /graphql", `[{"query":"fragment F on A { b } query { ...F }"}]`, false},
		{"POST /graphql", `query { a }`, false},
		{"POST /graphql", `{"query":"mutation { pay { id } }"}`, true},
		{"POST /graphql", `{"query":"query A { a } mutation B { pay }","operationName":"B"}`, true},
		{"POST /graphql", `[{"query":"{ a }"},{"query":"mutation { pay }"}]`, true},
		{"POST /graphql", `{"extensions":{"persistedQuery":{}}}`, true},
		{"POST /sql", `{"query":"INSERT INTO payments VALUES ('{a}')"}`, true},
		{"POST /alerts", `{"query":"{\"term\":1}"}`, true},
	} {
		_, write := identify(t, c.line, c.body)
		assert.Equal(t, c.write, write, "%s %s", c.line, c.body)
	}
}

func TestMemoryGivesEachValueOnceUnderAnyOfItsNames(t *testing.T) {
	var m Memory[int]
	shared := Write{}
	m.Add(1, shared, Write{Key: "1"})
	m.Add(2, shared, Write{Key: "2"})
	found, _ := m.Find(shared)
	taken, _ := m.Take(Write{Key: "1"})
	next, _ := m.Take(shared)
	_, left := m.Find(Write{Key: "2"})
	assert.Equal(t, []int{1, 1, 2}, []int{found, taken, next})
	assert.False(t, left)
	assert.True(t, m.Empty())
}

func TestMemoryIsBoundedInSizeAndTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memory[int]
		has := func(n int) bool { _, found := m.Find(Write{Key: strconv.Itoa(n)}); return found }
		for n := range Capacity + 1 {
			m.Add(n, Write{Key: strconv.Itoa(n)})
		}
		assert.Len(t, m.byName, Capacity)
		time.Sleep(Window - 1)
		assert.Equal(t, []bool{false, true}, []bool{has(0), has(1)})
		time.Sleep(time.Nanosecond)
		assert.False(t, has(Capacity))
		assert.True(t, m.Empty())
	})
}
