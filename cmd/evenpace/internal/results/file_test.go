package results

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/batch"
)

const (
	doneA    = `{"id":"a","line":1,"outcome":"done"}` + "\n"
	unknownB = `{"id":"b","line":2,"outcome":"unknown","body":7}` + "\n"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "results.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readAll(path string) (lines []Line, _ error) {
	for line, err := range Read(path) {
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func TestOnlyTheLastLineMayBeTorn(t *testing.T) {
	lines, err := readAll(saved(t, doneA+`{"id":"b","outc`))
	require.NoError(t, err)
	require.Equal(t, []Line{{ID: "a", Line: 1, Outcome: batch.Done}}, lines)
	for _, text := range []string{"ref,amount\n", `{"id":"a"}`, doneA + "{\n" + unknownB} {
		_, err := readAll(saved(t, text))
		require.ErrorIs(t, err, ErrNotResults, text)
	}
}

func TestABodyIsKeptAsJSONTextOrBytes(t *testing.T) {
	require.JSONEq(t, `{"ok":true}`, string(lineOf(batch.Result{Body: []byte(`{"ok":true}`)}).Body))
	require.JSONEq(t, `"not found"`, string(lineOf(batch.Result{Body: []byte("not found")}).Body))
	require.Equal(t, Line{Binary: []byte("\"\xff\"")}, lineOf(batch.Result{Body: []byte("\"\xff\"")}))
}

func TestAFailedDraftLeavesTheOldResultsAndNothingElse(t *testing.T) {
	path := saved(t, doneA)
	draft := Draft(path)
	require.NoError(t, draft.Write(batch.Result{ID: "b", Outcome: batch.Done}))
	require.ErrorIs(t, draft.Close(io.ErrUnexpectedEOF), io.ErrUnexpectedEOF)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, doneA, string(kept))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
}

func TestAmendChangesOnlyTheResolvedRows(t *testing.T) {
	path := saved(t, doneA+unknownB)
	require.NoError(t, Amend(path, []batch.Resolution{
		{Result: batch.Result{ID: "b", Outcome: batch.NotSent}},
		{Result: batch.Result{ID: "left out", Outcome: batch.Done}},
	}))
	lines, err := readAll(path)
	require.NoError(t, err)
	require.Len(t, lines, 2)
	require.Equal(t, batch.Done, lines[0].Outcome)
	require.Equal(t, batch.NotSent, lines[1].Outcome)
	require.Equal(t, 2, lines[1].Line)
	require.EqualValues(t, "7", lines[1].Body)
}

func TestResultsArePrivateEvenIfTheOldOnesWereNot(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes here")
	}
	path := saved(t, doneA)
	require.NoError(t, os.Chmod(path, 0o644))
	live, err := Create(path)
	require.NoError(t, err)
	require.NoError(t, live.Close(nil))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
}
