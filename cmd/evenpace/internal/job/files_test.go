package job

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAJobOverwritesOnlyItsOwnResults(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"rows.csv":        "ref\n1\n",
		"notes.txt":       "keep me\n",
		"orphan":          `{"id":"1","outcome":"done","attempts":1}`,
		"untried":         `{"id":"1","outcome":"not_sent","attempts":0}`,
		"earlier":         `{"id":"1","outcome":"done","attempts":1}`,
		"earlier.journal": "records",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	require.NoError(t, os.Link("rows.csv", "alias.csv"))

	for out, want := range map[string]bool{"new": false, "untried": false, "earlier": true} {
		resuming, err := Files{Input: "rows.csv", Out: out}.check()
		require.NoError(t, err, out)
		require.Equal(t, want, resuming, out)
	}
	for files, want := range map[Files]string{
		{Out: "-"}:                          "ordinary file",
		{Out: "new", Report: "."}:           "ordinary file",
		{Out: "./rows.csv"}:                 "three different files",
		{Out: "alias.csv"}:                  "three different files",
		{Out: "new", Journal: "./new"}:      "three different files",
		{Out: "new", Report: "new.journal"}: "--report must differ",
		{Out: "new", Report: "no/r.csv"}:    "--report:",
		{Out: "orphan"}:                     "every row would be sent",
		{Out: "notes.txt"}:                  "choose another --out",
	} {
		files.Input = "rows.csv"
		_, err := files.check()
		require.ErrorContains(t, err, want, "%+v", files)
	}
}
