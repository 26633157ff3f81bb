package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

// byPath answers /404 with that status and a message, drops /lost, and accepts the rest.
func byPath(w http.ResponseWriter, r *http.Request) {
	switch path.Base(r.URL.Path) {
	case "lost":
		panic(http.ErrAbortHandler)
	case "404":
		http.Error(w, `{"message":"no such \u001b[31muser"}`, http.StatusNotFound)
	case "422":
		http.Error(w, `{"message":"=1+1 is too much"}`, http.StatusUnprocessableEntity)
	}
}

func TestFailuresAreGroupedInTheSummaryAndTheStatus(t *testing.T) {
	s := newSite(t, http.HandlerFunc(byPath))
	s.write("id,to\na,422\nb,404\nc,422\nd,ok\ne,lost\nf,ok\n")
	summary := s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{to}}", "--limit", "5")
	status := s.ask(exitDone, "status")
	for _, printed := range []string{summary, status} {
		assert.Contains(t, printed, "6 rows: 1 done, 3 rejected, 1 not sent, 1 unknown")
		assert.Contains(t, printed, "2 rows: 422 Unprocessable Entity: =1+1 is too much\n")
		assert.Contains(t, printed, `1 row: 404 Not Found: no such \x1b[31muser`)
	}
	assert.Contains(t, status, "The job is not running.")

	var shown statusJSON
	require.NoError(t, json.Unmarshal([]byte(s.ask(exitDone, "status", "--json")), &shown))
	assert.Equal(t, []int{6, 1, 3, 1, 1}, []int{shown.Rows, shown.Done, shown.Rejected, shown.NotSent, shown.Unknown})
	assert.Equal(t, []any{422, 2}, []any{shown.Errors[0].Status, shown.Errors[0].Count})
	for outcome, want := range map[string]string{"done": "d", "rejected": "a b c", "not_sent": "f", "unknown": "e"} {
		assert.ElementsMatch(t, strings.Fields(want), strings.Fields(s.ask(exitDone, "status", "--ids", outcome)))
	}
	assert.Contains(t, s.ask(exitBadCall, "status", "--ids", "lost"), "--ids takes")
	assert.Contains(t, s.execute(exitBadCall, "status", s.in), "there is no journal")
}

func TestStatusDuringARun(t *testing.T) {
	release := make(chan struct{})
	s := newSite(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	s.write(numberedRows(10))
	exited := make(chan int)
	go func() { exited <- execute(t.Context(), s.args("--max-concurrency", "2"), nil, io.Discard, io.Discard) }()
	var printed transcript
	assert.Eventually(t, func() bool {
		execute(t.Context(), []string{"status", s.out}, nil, &printed, io.Discard)
		return strings.Contains(printed.String(), "is running, and is waiting for the server's answers.\n10 rows: 0 done, 0 rejected, 8 not sent, 2 unknown")
	}, time.Minute, 20*time.Millisecond)
	assert.Contains(t, s.ask(exitBadCall, "resolve", "--applied", s.beside("none", "")), "another run")
	close(release)
	assert.Equal(t, exitDone, <-exited)
}

func TestResolveFinishesAJob(t *testing.T) {
	server := roomyKard(testserver.Options{})
	var losing atomic.Bool
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if losing.Load() {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	s.write(numberedRows(4))
	s.run(exitUnfinished, "--id", "ref", "--limit", "1")
	losing.Store(true)
	assert.Contains(t, s.run(exitUnfinished, "--id", "ref", "--limit", "2"), "evenpace resolve "+s.out)
	losing.Store(false)

	for list, want := range map[string]string{
		"ref\nr1\n":  `line 1: the job has sent no row with the id "ref"; if this line is a heading`,
		"r1\nr2,x\n": "line 2: the job has sent no row with the id \"r2,x\"; put one id on each line",
		"r1\nr3\n":   `line 2: the row "r3" was never sent`,
		"r1\nr0\n":   "listed both as applied and as not applied",
	} {
		assert.Contains(t, s.ask(exitBadCall, "resolve", "--applied", s.beside("a", list), "--not-applied", s.beside("n", "r0")), want)
	}
	assert.Contains(t, s.ask(exitBadCall, "resolve"), "give --found")
	assert.Contains(t, s.run(exitUnfinished, "--id", "ref", "--limit", "0", "--resend", "r0"), `the row "r0" is done, so it is not sent again`)
	assert.Equal(t, map[batch.Outcome]int{batch.Done: 1, batch.Unknown: 2, batch.NotSent: 1}, s.outcomes())

	lists := []string{"--applied", s.beside("a", "r1\r\n"), "--not-applied", s.beside("n", "r0\nr2\nr3")}
	assert.Contains(t, s.ask(exitBadCall, "resolve", lists...), "--allow reopen-done")
	lists = append(lists, "--allow", "reopen-done")
	printed := s.ask(exitDone, "resolve", lists...)
	assert.Contains(t, printed, "Recorded 1 row as applied and 2 as not applied; 1 needed no change.\n1 row that the job had as done will be sent again.")
	assert.Equal(t, map[batch.Outcome]int{batch.Done: 1, batch.NotSent: 3}, s.outcomes())
	assert.Equal(t, 2, s.results()[1].Line)
	s.run(exitDone, "--id", "ref")
	assert.Contains(t, s.ask(exitBadCall, "resolve", lists...), "has been used before")
	s.run(exitDone, "--id", "ref")
	assert.ElementsMatch(t, []string{`POST /pay {"ref":"r0"}`, `POST /pay {"ref":"r0"}`, `POST /pay {"ref":"r2"}`, `POST /pay {"ref":"r3"}`}, requestsIn(server))
}

func TestReport(t *testing.T) {
	for input, want := range map[string][][]string{
		"to;status;note\nok;-1,5;\"a\n\"\"b\"\"\"\n422;+49 1; @x\nlater;Café;-2+3\n": {
			{"\ufeffto", "status", "note", "outcome", "evenpace_status", "message"},
			{"ok", "-1,5", "a\n\"b\"", "done", "200", ""},
			{"422", "'+49 1", "' @x", "rejected", "422", "'=1+1 is too much"},
			{"later", "Café", "'-2+3", "not_sent", "", ""},
		},
		`{"to":"ok","n":1}` + "\n" + `{"=more":[1],"to":"ok"}`: {
			{"to", "n", "'=more", "outcome", "status", "message"},
			{"ok", "1", "", "done", "200", ""},
			{"ok", "", "[1]", "done", "200", ""},
		},
	} {
		s := newSite(t, http.HandlerFunc(byPath))
		s.write(input)
		report := s.beside("report.csv", "old,outcome,status,message\n")
		execute(t.Context(), s.args("--url", s.url+"/{{to}}", "--limit", "2", "--report", report), nil, io.Discard, io.Discard)
		rows, err := csv.NewReader(strings.NewReader(s.read(report))).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, want, rows)
		assert.Contains(t, s.run(exitBadCall, "--report", s.in), "--report must differ")
	}
}

func TestAnotherAPIsPacks(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Records []struct{ Ref string } }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		var results []string
		for _, record := range request.Records {
			results = append(results, fmt.Sprintf(`{"success":%t,"errors":[{"message":"duplicate"}]}`, record.Ref != "r4"))
		}
		fmt.Fprintf(w, "[%s]", strings.Join(results, ","))
	}))
	s.write(numberedRows(7))
	flags := []string{"--id", "ref", "--pack", "3", "--pack-body", `{"allOrNone":false,"records":{{rows}}}`,
		"--pack-failed", `to_entries[] | select(.value.success | not) | {index: .key, error: .value.errors}`}
	preview := s.run(exitDone, append(flags, "--dry-run")...)
	assert.Contains(t, preview, `{"allOrNone":false,"records":[{"ref":"r0"}]}`)
	assert.Contains(t, preview, "7 rows in at least 3 requests")
	assert.Contains(t, s.run(exitUnfinished, flags...), "\"r4\" (line 5)\n  1 row: 200 OK: duplicate\n")
	assert.Equal(t, map[batch.Outcome]int{batch.Done: 6, batch.Rejected: 1}, s.outcomes())
}

func TestConditionsOnTheBody(t *testing.T) {
	var slowed atomic.Bool
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := path.Base(r.URL.Path); {
		case name == "fine", name == "slow" && slowed.Swap(true):
			fmt.Fprint(w, `{"ok":true}`)
		case name == "long":
			fmt.Fprintf(w, `{"pad":"%s","ok":false}`, strings.Repeat("x", 100_000))
		case name == "500":
			http.Error(w, `{"ok":false}`, http.StatusInternalServerError)
		default:
			fmt.Fprintf(w, `{"ok":false,"error":%q}`, name)
		}
	}))
	s.write("id\nfine\nslow\nbad\nlong\nbroke\n500\n")
	printed := s.run(exitUnfinished, "--id", "id", "--url", s.url+"/{{id}}",
		"--rejected-if", ".ok == false", "--refused-if", `.error == "slow"`, "--failed-if", `.error == "broke"`)
	var outcomes []batch.Outcome
	for _, line := range s.results() {
		outcomes = append(outcomes, line.Outcome)
	}
	assert.Equal(t, []batch.Outcome{batch.Done, batch.Done, batch.Rejected, batch.Rejected, batch.Unknown, batch.Unknown}, outcomes)
	assert.Regexp(t, `Rejected \(2\)(.*\n)+.*: bad`, printed)
}

func TestAJobThatIsGoingWrongWarnsOrStops(t *testing.T) {
	for _, limited := range []bool{false, true} {
		s := newSite(t, http.HandlerFunc(byPath))
		s.write(numberedRows(30))
		flags := []string{"--url", s.url + "/422", "--max-concurrency", "1"}
		if !limited {
			assert.Equal(t, 1, strings.Count(s.run(exitUnfinished, flags...), "every row so far was rejected, all 10. The last drew a 422: =1+1"))
			continue
		}
		printed := s.run(exitUnfinished, append(flags, "--max-rejected", "12")...)
		assert.Contains(t, printed, "12 rejected, 18 not sent")
		assert.NotContains(t, printed, "Warning")
	}
}

func TestADamagedJournalStopsEveryCommand(t *testing.T) {
	server := roomyKard(testserver.Options{})
	s := newSite(t, server)
	s.write(numberedRows(3))
	s.run(exitDone)
	results, journal := s.read(s.out), []byte(s.read(s.out+".journal"))
	journal[len(journal)/2] ^= 4
	require.NoError(t, os.WriteFile(s.out+".journal", journal, 0o600))
	for _, printed := range []string{s.run(exitBadCall), s.ask(exitBadCall, "status"), s.ask(exitBadCall, "resolve", "--applied", s.beside("a", ""))} {
		assert.Contains(t, printed, "it is damaged")
		assert.Contains(t, printed, "Do not delete it")
	}
	assert.Equal(t, results, s.read(s.out))
	assert.Equal(t, 3, server.Stats().Requests)
}

func TestHintsAndEscapeCodes(t *testing.T) {
	s := newSite(t, http.HandlerFunc(byPath))
	s.write(`{"ref":"a\u001b[2J\nb","note":"` + "\u009b" + `"}`)
	printed := s.run(exitDone, "--id", "ref", "--dry-run", "--out", s.out+".csv")
	assert.Contains(t, printed, `# line 1, id a\x1b[2J\nb`)
	assert.NotContains(t, printed, "\u009b")
	assert.Contains(t, printed, "For a spreadsheet, add --report")
}

func TestASummaryHeadingNamesItsFirstRows(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/r3" {
			w.Header().Set("Link", `<?p=2>; rel="next"`)
		}
		w.WriteHeader(map[string]int{"/r0": 200, "/r1": 404, "/r2": 422, "/r3": 200, "/r4": 500}[r.URL.Path])
	}))
	s.write(numberedRows(9))
	printed := s.run(exitUnfinished, "--id", "ref", "--url", s.url+"/{{ref}}", "--limit", "5")
	for _, want := range []string{
		`Not sent (4): "r5" (line 6), "r6" (line 7), "r7" (line 8), ...`,
		`Unknown (1): "r4" (line 5)` + "\n  1 row: 500 Internal Server Error\n  A rerun",
		`Rejected (2): "r1" (line 2), "r2" (line 3)` + "\n  1 row: 404 Not Found\n      \"r1\" (line 2)",
		`Done in part (1): "r3" (line 4)`,
	} {
		assert.Contains(t, printed, "\n"+want)
	}
}
