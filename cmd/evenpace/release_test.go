package main

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These tests keep what scripts and journals of release 3addf54 rely on.

// That release sent a row as JSON whatever the Content-Type, as this one does without the header.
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

func TestASummaryHeadingNamesItsFirstRows(t *testing.T) {
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(map[string]int{"/r0": 200, "/r1": 404, "/r2": 422, "/r3": 207, "/r4": 500}[r.URL.Path])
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
