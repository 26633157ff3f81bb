package main

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestARunOnAnotherAccountStops(t *testing.T) {
	t.Setenv("EVENPACE_CLIENT_SECRET", "a-client-secret")
	for name, test := range map[string]struct {
		variable, flags string
		// renewable says that --account stands in for the variable.
		renewable bool
	}{
		"a token":          {"TEST_TOKEN", "--header=Authorization:${TEST_TOKEN}", true},
		"a key in the URL": {"TEST_KEY", "--url=URL/pay?key=${TEST_KEY}", true},
		"a sub-account":    {"TEST_ACCOUNT", "--header=Stripe-Account:${TEST_ACCOUNT}", false},
		"a tenant":         {"TEST_TENANT", "--url=URL/pay?tenant=${TEST_TENANT}", false},
		"an OAuth2 client": {"EVENPACE_CLIENT_ID", "--token-url=URL/token", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":%q}`, uniqueName())
			}))
			s.write(numberedRows(5))
			flag, value, _ := strings.Cut(strings.Replace(test.flags, "URL", s.url, 1), "=")
			t.Setenv(test.variable, "the-test-one")
			s.run(exitUnfinished, flag, value, "--limit", "1")
			s.run(exitUnfinished, flag, value, "--limit", "1", "--account", "ours")
			assert.NotContains(t, s.read(s.out+".journal"), "the-test-one")

			t.Setenv(test.variable, "the-live-one")
			printed := s.run(exitBadCall, flag, value)
			assert.Regexp(t, `(?s)another --out.*--allow account`, printed)
			assert.NotContains(t, printed, "-one")
			s.run(map[bool]int{true: exitUnfinished, false: exitBadCall}[test.renewable], flag, value, "--limit", "1", "--account", "ours")
			s.run(exitUnfinished, flag, value, "--limit", "1", "--allow", "account")
			s.run(exitDone, flag, value)
		})
	}
}

func TestTheSameFileWithAnotherOutStops(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(3))
	s.run(exitDone)
	assert.Contains(t, s.run(exitBadCall, "--out", s.out+"2"), s.out+".journal has")
	s.run(exitDone, "--out", s.out+"2", "--allow", "same-work")
	s.run(exitDone, "--out", s.out+"2")
	s.run(exitDone)
	assert.Len(t, server.Ledger(), 6)
	assert.Contains(t, s.run(exitBadCall, "--allow", "all"), "--allow takes any of account, edits")
}

func TestAnOlderJournalStops(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(10))
	s.run(exitUnfinished, "--limit", "2")
	older := s.read(s.out + ".journal")
	s.run(exitUnfinished, "--limit", "2")
	s.beside("results.jsonl.journal", older)
	assert.Contains(t, s.run(exitBadCall), "shows a request for the row")
	assert.Len(t, server.Ledger(), 4)
	s.run(exitDone, "--allow", "old-journal")
	assert.Len(t, server.Ledger(), 12)
}

func TestUnknownRowsOutliveTheirInput(t *testing.T) {
	s := newSite(t, http.HandlerFunc(byPath))
	flags := []string{"--id", "id", "--url", s.url + "/{{to}}"}
	s.write("id,to\na,first\nb,lost\n")
	s.run(exitUnfinished, flags...)
	s.write("id,to\nc,next\n")
	assert.Contains(t, s.run(exitBadCall, flags...), "choose another --out")
	assert.Contains(t, s.run(exitUnfinished, append(flags, "--allow", "edits")...), `Unknown (1): "b"`)
	assert.Contains(t, s.ask(exitDone, "status"), "2 rows: 1 done, 0 rejected, 0 not sent, 1 unknown")
	assert.Equal(t, "b\n", s.ask(exitDone, "status", "--ids", "unknown"))
	assert.Contains(t, s.ask(exitBadCall, "resolve", "--found", s.out), "the job's own results")
	s.ask(exitDone, "resolve", "--found", s.beside("found", "a\nc\n"))
	s.run(exitDone, flags...)
}

func TestAnEmptyInputOrAStrangeReportLosesNothing(t *testing.T) {
	s := newSite(t, http.HandlerFunc(byPath))
	report := s.beside("report.csv", "name,salary\nAda,1\n")
	s.write(numberedRows(2))
	assert.Contains(t, s.run(exitBadCall, "--report", report), "would be overwritten")
	require.NoError(t, os.Remove(report))
	s.run(exitDone, "--report", report)
	reported, results := s.read(report), s.read(s.out)

	s.write("")
	assert.Contains(t, s.run(exitBadCall, "--report", report), "has no rows, though the job has")
	assert.Contains(t, s.run(exitDone, "--report", report, "--out", s.out+"2"), "is left as it was")
	assert.Equal(t, []string{reported, results}, []string{s.read(report), s.read(s.out)})
}

func TestResolveFindsTheIDsInAnExport(t *testing.T) {
	for export, want := range map[string]string{
		"\ufeffid\r\n1\r\n2\r\n3\r\n99\r\n":                              "",
		"amount;reference;state\n4;1;paid\n4;2;paid\n1;3;paid\n":         "",
		`{"data":[{"ref":1,"cents":4},{"ref":2,"cents":4},{"ref":"3"}]}`: "",
		"row,reference\n1,3\n2,2\n3,1\n4,77\n":                           "they disagree",
		"1\n2\n3\n1.23457E+11\n":                                         "a spreadsheet has rounded",
		"2\n3\n":                                                         `lacks 1 of the ids known to be done, such as "1"`,
		"":                                                               "lacks 2 of the ids",
	} {
		s := newSite(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) > "2" {
				panic(http.ErrAbortHandler)
			}
		}))
		s.write("id\n1\n2\n3\n4\n")
		s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{id}}")
		if want != "" {
			assert.Contains(t, s.ask(exitBadCall, "resolve", "--found", s.beside("export", export)), want)
			assert.Equal(t, 2, s.outcomes()[batch.Unknown])
			continue
		}
		s.ask(exitDone, "resolve", "--found", s.beside("export", export))
		assert.Equal(t, "4\n", s.ask(exitDone, "status", "--ids", "not_sent"), export)
		assert.Equal(t, map[batch.Outcome]int{batch.Done: 3, batch.NotSent: 1}, s.outcomes())
		assert.Contains(t, s.ask(exitBadCall, "resolve", "--found", s.beside("again", export)), "--allow used-list")
	}
}
