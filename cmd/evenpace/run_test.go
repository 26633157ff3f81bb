package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/sandbox"
	"github.com/evenpace-go/evenpace/idempotency"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestRowsBecomeRequests(t *testing.T) {
	for name, job := range map[string]struct {
		input, path string
		flags, want []string
	}{
		"bare bodies": {input: "{ \"b\": 1.10 }\r\n[1]\r\n", want: []string{`POST / { "b": 1.10 }`, "POST / [1]"}},
		"equal rows":  {input: "[{}, {}]", flags: []string{"--allow", "duplicates"}, want: []string{"POST / {}", "POST / {}"}},
		"CSV":         {input: "Ref;Sum\n007;1,5\n", flags: []string{"--id", " ref"}, want: []string{`POST / {"Ref":"007","Sum":"1,5"}`}},
		"templates": {
			input: "id,n,note\na/b,5,\"x\"\"&y\"\n", path: "/o/{{ID}}?q={{note}}",
			flags: []string{"--method", "patch", "--body", `{"a":{"n":{{n}}},"t":"{{note}}"}`},
			want:  []string{`PATCH /o/a%2Fb?q=x%22%26y {"a":{"n":5},"t":"x\"&y"}`},
		},
		"no body": {input: "id\n7\n", path: "/o/{{id}}", flags: []string{"--method", "DELETE", "--body", ""}, want: []string{"DELETE /o/7"}},
		"envelopes": {
			input: `{"custom_id":"a","method":"PUT","url":"/v1/x?y=1","body":{"n": 1}}` + "\n" + `{"custom_id":2,"url":"z","body":null}`,
			path:  "/v1", want: []string{`PUT /v1/x?y=1 {"n": 1}`, "POST /v1/z"},
		},
		"bodies like envelopes": {
			input: `{"custom_id":"a","url":"/x"}`, flags: []string{"--envelopes=false"}, want: []string{`POST / {"custom_id":"a","url":"/x"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := roomyKard(testserver.Options{})
			s := newSite(t, server)
			s.write(job.input)
			for range 2 {
				s.run(exitDone, append(job.flags, "--url", s.url+job.path)...)
				assert.ElementsMatch(t, job.want, requestsIn(server))
				assert.Len(t, s.results(), len(job.want))
			}
		})
	}
}

func TestBadCallsAndBadInputSendNothing(t *testing.T) {
	const envelope = `{"custom_id":"a","method":"POST","url":"/pay","body":{}}` + "\n"
	server := roomyKard(testserver.Options{})
	for _, job := range []struct {
		input, want string
		flags       []string
	}{
		{numberedRows(500) + "{oops\n", "line 501: not valid JSON", nil},
		{strings.Repeat("{oops\n", 50), "gave up after 10 errors", nil},
		{numberedRows(2) + numberedRows(1), `line 3: the id "r0" is repeated from line 1`, []string{"--id", "ref"}},
		{"ref,n\na,1\n,2\n", "line 3: --id: the id is", []string{"--id", "ref"}},
		{"ref,n\na,1\n1.23457E+11,2\n", "line 3: --id: the id is \"1.23457E+11\", which a spreadsheet", []string{"--id", "ref"}},
		{"ref,n\na,1\nTotal,1\n", "line 3: this row looks like a total", nil},
		{"ref,n\na,1\nb,\xe9\n", "--encoding", nil},
		{"ref,n\na,1\nb,\"1,5\"\n", `line 3: {{n}} is "1,5"`, []string{"--body", `{"n":{{n}}}`}},
		{"ref,n\na,\"1\nX: y\"\n", "line 2: {{n}}", []string{"-H", "X-N: {{n}}"}},
		{envelope + "{}", "line 2: of this line and line 1", nil},
		{`{"custom_id":"a","url":"/pay","body":{},"headers":{}}`, "--envelopes=false", nil},
		{strings.Replace(envelope, "/pay", "http://other.invalid/pay", 1), "does not lie under --url", nil},
		{strings.Replace(envelope, "/pay", "/pay/%2e%2e/admin", 1), "does not lie under --url", nil},
		{"{}", "EVENPACE_UNSET is not set", []string{"-H", "Authorization: ${EVENPACE_UNSET}"}},
		{"{}", "write it as 'Name: value'", []string{"-H", "Bearer x"}},
		{"{}", "would lose all but the first", []string{"-H", "Idempotency-Key: x"}},
		{"{}", "--url: not a valid URL", []string{"--url", "localhost/pay"}},
		{"{}", "--profile must be", []string{"--profile", "other"}},
		{"{}", "--max-rate must be", []string{"--max-rate", "0"}},
		{"{}", "--key-header must be", []string{"--key-header", "Key: x"}},
		{"{}", "no row has the id", []string{"--resend", "x"}},
		{"{}", "--pack needs --profile kard", []string{"--pack", "5"}},
		{"{}", "need --pack", []string{"--pack-bytes", "500"}},
		{"{}", "--pack must be at least 1", []string{"--pack", "0"}},
		{"{}", "must hold {{rows}} once", []string{"--pack", "5", "--pack-body", "{}"}},
		{"{}", "drop the [ ]", []string{"--pack", "5", "--pack-body", `{"a":[{{rows}}]}`}},
		{"{}", "must be valid JSON", []string{"--pack", "5", "--pack-body", `{"a":{{rows}}`}},
		{`{"a":"long"}`, "line 1: a pack of this item alone has 23 bytes", []string{"--pack=5", "--profile=kard", "--pack-bytes=20"}},
		{"{}", "a form's Content-Type", []string{"--pack=5", "--profile=kard", "-H", "Content-Type: application/x-www-form-urlencoded"}},
		{"{}", "--rejected-if is not a valid jq expression", []string{"--rejected-if", ".ok =="}},
		{"{}", "--pack-failed is not a valid jq expression", []string{"--pack=5", "--profile=kard", "--pack-failed", "nonsense(1)"}},
		{"{}", "it cannot be empty", []string{"--failed-if", ""}},
		{"{}", "line 1: --scope", []string{"--scope", "account"}},
		{"{}", "--report: ", []string{"--report", "no/such/folder/report.csv"}},
		{"{}", "needs --pick cost=JQ", []string{"--budget", "cost=5"}},
		{"{}", "a plain number above zero", []string{"--pick", "cost=.n", "--budget", "cost=1,000"}},
		{"{}", "unknown flag", []string{"--nonsense"}},
	} {
		s := newSite(t, server)
		s.write(job.input)
		assert.Contains(t, s.run(exitBadCall, job.flags...), job.want)
		assert.NoFileExists(t, s.out)
	}
	assert.Zero(t, server.Stats().Requests)
}

func TestOutputFormat(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/json":
			fmt.Fprint(w, "{\n \"a\": \"<1>\"\n}")
		case "/partial":
			w.Header().Set("Link", `<?p=2>; rel="next"`)
		case "/text":
			http.Error(w, "no", http.StatusBadRequest)
		case "/binary":
			fmt.Fprint(w, "\xff")
		}
	}))
	s.write("id\njson\npartial\ntext\nbinary\nlater\n")
	printed := s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{id}}", "--job", "j", "--limit", "4")
	key := func(id string) string { return `"attempts":1,"key":"` + idempotency.Key("j", id) + `"}` + "\n" }
	assert.Equal(t, `{"id":"json","line":2,"outcome":"done","status":200,"body":{"a":"<1>"},`+key("json")+
		`{"id":"partial","line":3,"outcome":"done","partial":true,"status":200,"body":null,`+
		`"reason":"the answer is only the first of several pages (--done-if says what a success is)",`+key("partial")+
		`{"id":"text","line":4,"outcome":"rejected","status":400,"body":"no\n",`+key("text")+
		`{"id":"binary","line":5,"outcome":"done","status":200,"body":null,"body_base64":"/w==",`+key("binary")+
		`{"id":"later","line":6,"outcome":"not_sent","status":null,"body":null,"attempts":0,"key":null}`+"\n", s.read(s.out))
	assert.Contains(t, printed, "5 rows: 3 done (1 only in part), 1 rejected, 1 not sent, 0 unknown")

	s.write("id\njson\npartial\n")
	assert.Contains(t, s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{id}}"), "Done in part (1)")
	assert.Len(t, s.results(), 4, "rows that were sent stay in the output")
}

func TestRejectedRowsAreSentAgainAfterAFix(t *testing.T) {
	for _, flags := range [][]string{nil, {"--id", "ref"}} {
		server := roomyKard(testserver.Options{})
		s := newSite(t, server)
		s.write(numberedRows(5) + `{"ref":"bad","invalid":true}`)
		assert.Contains(t, s.run(exitUnfinished, flags...), "--resend-rejected")
		s.run(exitUnfinished, flags...)
		assert.Equal(t, 6, server.Stats().Requests)
		s.run(exitUnfinished, append(flags, "--resend-rejected")...)
		assert.Equal(t, 7, server.Stats().Requests)

		s.write(`{"ref":"bad"}` + "\n" + numberedRows(5))
		s.run(exitDone, flags...)
		assert.Equal(t, 8, server.Stats().Requests)
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 6}, s.outcomes())
	}
}

func TestUnknownRowsWaitForTheUsersWord(t *testing.T) {
	server := roomyKard(testserver.Options{Faults: testserver.Faults{LoseReply: 1}})
	s := newSite(t, server)
	s.write(numberedRows(3))
	for _, step := range []struct {
		flag    string
		applied int
	}{{"--profile=kard", 3}, {"--profile=kard", 3}, {"--resend=r1", 4}, {"--resend-unknown", 7}} {
		assert.Contains(t, s.run(exitUnfinished, "--id", "ref", step.flag), `"r0" (line 1)`)
		assert.Len(t, server.Ledger(), step.applied)
		assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 3}, s.outcomes())
	}
}

func TestARerunThatMightRepeatWritesIsRefused(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write("ref,n\na,1\nb,2\n")
	s.run(exitDone)
	finished := s.read(s.out)

	assert.Contains(t, s.run(exitBadCall, "--url", s.url+"/other"), "belongs to another job")
	assert.Contains(t, s.run(exitBadCall, "--id", "ref"), "--allow edits")
	assert.Contains(t, s.run(exitBadCall, "--journal", s.out+".lost"), "its journal")
	assert.Contains(t, s.run(exitBadCall, "--out", s.in, "--journal", s.out+".journal"), "three different files")
	s.write("n,ref\n1,a\n2,b\n")
	assert.Contains(t, s.run(exitBadCall), "--allow edits")
	assert.Equal(t, finished, s.read(s.out))
	assert.Len(t, server.Ledger(), 2)

	s.write("ref,n\nb,2\nc,3\n")
	s.run(exitDone, "--allow-edits")
	assert.Len(t, server.Ledger(), 3)
	assert.Len(t, s.results(), 3)
}

func TestDryRunLeavesNoTrace(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(600))
	t.Setenv("TEST_SECRET", "hunter2-env")
	printed := s.run(exitDone, "--dry-run", "--rate", "10", "-H", "X-Custom: hunter2-typed", "-H", "X-Ref: {{ref}}",
		"--url", strings.Replace(s.url, "//", "//user:hunter2@", 1)+"/${TEST_SECRET}/{{ref}}?a=hunter2&r={{ref}}&k=${TEST_SECRET}")
	assert.Contains(t, printed, "POST "+s.url+"/${TEST_SECRET}/r2?a=***&r=r2&k=***\n")
	assert.Contains(t, printed, "X-Ref: r2\n\n"+`{"ref":"r2"}`)
	assert.Contains(t, printed, "600 requests in about 1m0s")
	assert.NotContains(t, printed, "hunter2")
	assert.NotContains(t, printed, "r3")
	assert.Zero(t, server.Stats().Requests)
	files, err := os.ReadDir(filepath.Dir(s.in))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestInputFromAPipe(t *testing.T) {
	s := newSite(t, roomyKard(testserver.Options{}))
	s.in = "-"
	assert.Equal(t, exitDone, execute(t.Context(), s.args(), strings.NewReader(numberedRows(3)), io.Discard, io.Discard))
	assert.Equal(t, map[batch.Outcome]int{batch.Done: 3}, s.outcomes())
}

func TestRedis(t *testing.T) {
	store := miniredis.RunT(t)
	store.RequireAuth("hunter2")
	s := newSite(t, roomyKard(testserver.Options{}))
	s.write(numberedRows(3))
	assert.NotContains(t, s.run(exitDone, "--redis", "redis://:hunter2@"+store.Addr()), "unavailable")
	assert.NotEmpty(t, store.Keys())

	s.write(numberedRows(6))
	printed := s.run(exitDone, "--allow", "edits", "--redis", "redis://:hunter3@"+store.Addr())
	assert.Contains(t, printed, "Redis is unavailable")
	assert.NotContains(t, printed+s.run(exitBadCall, "--redis", "redis://:hunter2%@x"), "hunter")
}

func TestTheSampleRunsAgainstTheSandbox(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var served transcript
	exited := make(chan int, 1)
	go func() {
		exited <- execute(ctx, []string{"sandbox", "--profile", "kard", "--port", "0"}, nil, &served, &served)
	}()
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
	require.Eventually(t, func() bool { return address.MatchString(served.String()) }, time.Minute, time.Millisecond)

	s := &site{t, address.FindString(served.String()), "../../examples/data/payments.csv", filepath.Join(t.TempDir(), "results.jsonl")}
	t.Setenv("EVENPACE_CLIENT_ID", "id")
	t.Setenv("EVENPACE_CLIENT_SECRET", "secret")
	s.run(exitDone, "--id", "reference", "--token-url", s.url+"/v2/auth/token")
	resp, err := http.Get(s.url + sandbox.LedgerPath)
	require.NoError(t, err)
	defer resp.Body.Close()
	ledger, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Equal(t, 80, strings.Count(string(ledger), "\n"))

	s.in, s.out = "../../examples/data/transactions.csv", s.out+"2"
	printed := s.run(exitUnfinished, "--profile", "kard", "--pack", "500", "--id", "ref",
		"--body", "@../../examples/data/transaction.json", "--url", s.url+"/v2/issuers/demo/transactions")
	assert.Contains(t, printed, "1200 rows: 1197 done, 3 rejected")
	assert.Contains(t, printed, "3 rows: 207 Multi-Status: amount must not be negative")

	stop()
	assert.Equal(t, exitDone, <-exited)
	assert.Contains(t, served.String(), "83 requests: 0 refused, 1277 applied")
}

func TestHelpAndVersion(t *testing.T) {
	for args, want := range map[string]string{"--version": "evenpace version ", "run --help": "Examples:", "sandbox --help": "Examples:"} {
		var printed transcript
		assert.Equal(t, exitDone, execute(t.Context(), strings.Fields(args), nil, &printed, &printed))
		assert.Contains(t, printed.String(), want)
	}
	assert.Equal(t, exitBadCall, execute(t.Context(), []string{"walk"}, nil, io.Discard, io.Discard))
}
