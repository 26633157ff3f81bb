//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/internal/testserver"
)

func TestTheCronRecipe(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the command as many processes")
	}
	server := roomyKard(testserver.Options{})
	var losing atomic.Bool
	s := newSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if losing.Swap(false) {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}))
	recipe := regexp.MustCompile("(?s)```sh\n(#!/bin/sh.*?)```").FindStringSubmatch(s.read("../../docs/batch.md"))
	require.NotNil(t, recipe)
	folder := filepath.Dir(s.out)
	require.NoError(t, os.Symlink(self, filepath.Join(folder, "evenpace")))
	require.NoError(t, os.Mkdir(filepath.Join(folder, "inbox"), 0o700))
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	t.Setenv("API_URL", s.url)
	night := func(name, rows string) (code int, mail string) {
		s.beside("inbox/"+name+".csv", "reference\n"+rows)
		t.Setenv("API_TOKEN", uniqueName())
		p := start(t, "sh", s.beside("nightly.sh", recipe[1]))
		return p.wait(), p.printed.String()
	}

	losing.Store(true)
	for _, name := range []string{"12-01", "12-02"} {
		code, mail := night(name, name+"a\n"+name+"b\n")
		assert.Equal(t, 1, code)
		assert.Regexp(t, `^12-01 is not finished.*\n(.*\n)*2 rows: 1 done`, mail)
		assert.NotContains(t, mail, "12-02")
	}
	var export string
	for _, write := range server.Ledger() {
		export += write.Body + "\n"
	}
	s.execute(exitDone, "resolve", filepath.Join(folder, "results/12-01.jsonl"), "--found", s.beside("export", export))
	code, mail := night("12-03", "c\n")
	assert.Zero(t, code)
	assert.Empty(t, mail)
	assert.Len(t, server.Ledger(), 5)
}
