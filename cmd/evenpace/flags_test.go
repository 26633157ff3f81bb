package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestSkipBadRows(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	report := s.out + ".csv"
	flags := []string{"--id", "ref", "--body", `{"ref":"{{ref}}","n":{{n}}}`, "--skip-bad-rows", "--report", report}
	s.write("ref,n\na,ten\n,2\nc,3\nd,4\n")
	assert.Contains(t, s.run(exitUnfinished, append(flags, "--max-rejected", "2", "--out", s.out+"2")...), "0 done, 2 rejected, 2 not sent")

	assert.Contains(t, s.run(exitUnfinished, flags...), "2 done, 2 rejected")
	assert.Contains(t, s.ask(exitDone, "status"), "2 done, 2 rejected")
	assert.Regexp(t, `a,ten,rejected,,.*line 2: \{\{n\}\}`, s.read(report))
	s.write("ref,n\na,1\nb,2\nc,3\nd,4\n")
	s.run(exitDone, flags...)
	assert.Len(t, server.Ledger(), 4)
}

func TestARowWaitsOnlyForThoseThatItMustFollow(t *testing.T) {
	s := newSite(t, http.HandlerFunc(byPath))
	s.write("id,who,to\n1,ada,lost\n2,bob,ok\n3,ada,ok\n")
	assert.Contains(t, s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{to}}", "--order-by", "who"), `it must follow "1"`)
	assert.Equal(t, map[batch.Outcome]int{batch.Unknown: 1, batch.Done: 1, batch.NotSent: 1}, s.outcomes())

	// Rows that all go to the job's own URL name no one record, so neither is answered before both have come.
	var arrived sync.WaitGroup
	arrived.Add(2)
	s = newSite(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Done(); arrived.Wait() }))
	s.write(numberedRows(2))
	t.Setenv("TEST_PART", "a b")
	s.run(exitDone, "--method", "PUT", "--url", s.url+"/${TEST_PART}/é?x=1&key=${TEST_PART}")
}

func TestADryRunGivesNoDurationForAnUnknownLimit(t *testing.T) {
	s := newSite(t, http.NotFoundHandler())
	s.write(numberedRows(600))
	args := []string{"run", s.in, "--url", s.url, "--dry-run"}
	assert.Contains(t, s.execute(exitDone, args...), "600 requests. How long that takes depends")
	assert.Contains(t, s.execute(exitDone, append(args, "--profile", "kard")...), "600 requests in about")
}

func TestStatusOfAKilledJobOfFormat1(t *testing.T) {
	packed, err := os.Open("../../batch/testdata/journal-v1-killed.db.gz")
	require.NoError(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	require.NoError(t, err)
	var journal strings.Builder
	_, err = io.Copy(&journal, unpacked)
	require.NoError(t, err)

	s := newSite(t, http.NotFoundHandler())
	s.beside("results.jsonl.journal", journal.String())
	assert.Contains(t, s.ask(exitDone, "status"), "The total is not known")
	assert.Contains(t, s.ask(exitDone, "status", "--json"), `"total_known":false`)
}

// Journals of format 1 know such a row by its JSON, which is also how it leaves without the header.
func TestAFormRowKeepsTheIDAndKeyOfItsJSON(t *testing.T) {
	const formType = "Content-Type: application/x-www-form-urlencoded"
	for name, flags := range map[string][]string{
		"known by content": nil,
		"known by id":      {"--id", "to"},
		"from a template":  {"--body", `{"to":"{{to}}","sum":{{sum}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			var received transcript
			s := newSite(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(&received, "%s\n", body)
			}))
			s.write("to,sum\na,1\nb c,2\n")
			s.run(exitUnfinished, append(flags, "--limit", "1")...)
			begun := s.results()

			flags := append(flags, "-H", formType)
			assert.Contains(t, s.run(exitDone, append(flags, "--dry-run")...), "\nto=b+c&sum=2\n")
			s.run(exitDone, flags...)
			assert.Regexp(t, `^\{"to":"a".*\nto=b\+c&sum=2\n$`, received.String())
			assert.Equal(t, begun[0], s.results()[0])
			assert.Equal(t, begun[1].ID, s.results()[1].ID)
		})
	}
}

func TestPicksAndBudgets(t *testing.T) {
	var requests atomic.Int64
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, `{"id":1234567890123456789,"cost":10}`)
	}))
	s.write(numberedRows(20))
	flags := []string{"--id", "ref", "--pick", "cost=.cost", "--report", s.out + ".csv"}
	assert.Regexp(t, `(?s)Spent in all runs: cost 90 of 95\..*a larger --budget`, s.run(exitUnfinished, append(flags, "--budget", "cost=95")...))
	assert.Contains(t, s.ask(exitDone, "status"), "cost 90 of 95")
	assert.Contains(t, s.run(exitDone, append(flags, "--budget", "cost=500")...), "cost 200 of 500")

	s.run(exitDone, append(flags, "--pick", "made=.id")...)
	assert.Contains(t, s.read(s.out+".csv"), "ref,cost,made,outcome,status,message\nr0,10,1234567890123456789,done")
	assert.EqualValues(t, 20, requests.Load())
}

func TestDoneIfSettlesDoubtedRowsWithoutSending(t *testing.T) {
	var requests atomic.Int64
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, `{"stored":true,"errors":["only a warning"]}`)
	}))
	s.write(numberedRows(3))
	assert.Contains(t, s.run(exitUnfinished), "--done-if")
	s.run(exitDone, "--done-if", ".stored", "--limit", "0")
	assert.Contains(t, s.ask(exitDone, "status"), "3 done")
	assert.EqualValues(t, 3, requests.Load())
}

func TestAFlagThatNamesTheJobTakesOneValue(t *testing.T) {
	server := roomyNoryo(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(1))
	for _, name := range singleFlags {
		printed := s.execute(exitBadCall, append(s.args(), "--"+name, "hunter2", "--"+name+"=other")...)
		assert.Contains(t, printed, "--"+name+" is given more than once")
		assert.NotContains(t, printed, "hunter2")
	}
	assert.Contains(t, s.ask(exitBadCall, "status", "--journal", "a", "--journal", "b"), "more than once")
	assert.Empty(t, server.Ledger())
	s.execute(exitDone, append(s.args("-H", "Authorization: Bearer a"), "--out", s.out)...)
}
