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
			s.run(1, append(flags, "--limit", "1")...)
			begun := s.results()

			flags := append(flags, "-H", formType)
			assert.Contains(t, s.run(0, append(flags, "--dry-run")...), "\nto=b+c&sum=2\n")
			s.run(0, flags...)
			assert.Regexp(t, `^\{"to":"a".*\nto=b\+c&sum=2\n$`, received.String())
			assert.Equal(t, begun[0], s.results()[0])
			assert.Equal(t, begun[1].ID, s.results()[1].ID)
		})
	}
}
