package journal

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Release 3addf54 made this journal in two runs, the second killed in flight,
// and then wrote the results beside it. It has every outcome, renewed keys, and
// bodies that take several pages.
const killedJournal, killedResults = "journal-v1-killed.db.gz", "journal-v1-killed.jsonl.gz"

func requireWhole(t *testing.T, path string) {
	records, err := recordsAt(path)
	require.NoError(t, err)
	require.Len(t, records, 400)
	for line := range bytes.Lines(fixture(t, killedResults)) {
		var want struct {
			ID, Outcome, Key, Reason string
			Status, Attempts         int
			Body                     json.RawMessage
		}
		require.NoError(t, json.Unmarshal(line, &want))
		got := records[want.ID]
		require.Equal(t, format1Outcomes[want.Outcome], got.Outcome, want.ID)
		require.Equal(t, []any{want.Key, want.Reason, want.Status, want.Attempts}, []any{got.Key, got.Reason, got.Status, got.Attempts})
		require.Equal(t, got.Outcome == Unknown, !got.Doubted.IsZero())
		if got.Status != 0 {
			require.JSONEq(t, string(want.Body), string(got.Body))
		}
	}
}

func TestFormat1OpensWholeAndIsReplacedOnlyByARun(t *testing.T) {
	old := fixture(t, killedJournal)
	path := fileOf(t, old)
	requireWhole(t, path)
	require.NoError(t, File(path).Inspect(func(r Reader, _ bool) error {
		job, _ := r.Head()
		assert.Equal(t, "nightly", job.Name)
		return nil
	}))
	require.True(t, bytes.Equal(old, contentOf(t, path)))

	j, err := openFile(path, Options{})
	require.NoError(t, err)
	require.NoError(t, j.begin(j.Job))
	_, err = openFile(path, Options{})
	assert.ErrorIs(t, err, ErrLocked, "the lock goes with the new file")
	require.NoError(t, j.Close())
	require.True(t, bytes.HasPrefix(contentOf(t, path), []byte(magic)))
	requireWhole(t, path)
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestAKillCannotSpoilTheMigration(t *testing.T) {
	old := fixture(t, killedJournal)
	j, err := openFile(fileOf(t, old), Options{})
	require.NoError(t, err)
	draft, name := contentOf(t, j.draft.Name()), filepath.Base(j.draft.Name())
	require.NoError(t, j.Close())

	// Before the rename, a kill leaves the old file and any part of the draft.
	for _, size := range []int{0, 10, len(draft) / 2, len(draft)} {
		path := fileOf(t, old)
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(path), name), draft[:size], 0o600))
		requireWhole(t, path)
	}
	// After it, the draft is the journal, with nothing more written.
	requireWhole(t, fileOf(t, draft))
}

// Format 1 has no checksums, so a flip in a response or a reason goes unseen.
// None may change what a run would send.
func TestAFlippedBitInFormat1NeverChangesWhatIsSent(t *testing.T) {
	old := fixture(t, "journal-v1.db.gz")
	path := fileOf(t, old)
	want, err := recordsAt(path)
	require.NoError(t, err)
	var used []int
	for at := 0; at < len(old); at += 16 {
		if len(bytes.Trim(old[at:at+16], "\x00")) > 0 {
			used = append(used, at)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()

	random, found := rand.New(rand.NewPCG(1, 2)), 0
	for range 600 {
		at, bit := used[random.IntN(len(used))]+random.IntN(16), random.IntN(8)
		_, err := file.WriteAt([]byte{old[at] ^ 1<<bit}, int64(at))
		require.NoError(t, err)
		if got, err := recordsAt(path); err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			found++
		} else {
			require.Len(t, got, len(want), "bit %d of byte %d", bit, at)
			for id, record := range want {
				require.Equal(t, []any{record.Outcome, record.Key}, []any{got[id].Outcome, got[id].Key}, "bit %d of byte %d", bit, at)
			}
		}
		_, err = file.WriteAt(old[at:at+1], int64(at))
		require.NoError(t, err)
	}
	assert.Greater(t, found, 80)
}

func TestFormat1CutShortIsDamage(t *testing.T) {
	old := fixture(t, killedJournal)
	for _, size := range []int{100, 4096, 8192, 16384, 1 << 20} {
		_, err := recordsAt(fileOf(t, old[:size]))
		assert.ErrorIs(t, err, ErrDamaged, size)
	}
}

func TestFormat2KeepsItsRecordsAndTakesTheNewVersionWithTheFirstRun(t *testing.T) {
	old := contentOf(t, "../../testdata/journal-v2.db")
	path := fileOf(t, old)
	before, err := recordsAt(path)
	require.NoError(t, err)
	require.NotEmpty(t, before)
	require.True(t, bytes.Equal(old, contentOf(t, path)))

	j, err := openFile(path, Options{})
	require.NoError(t, err)
	require.NoError(t, j.begin(j.Job))
	assert.EqualValues(t, Version, contentOf(t, path)[len(magic)+3])
	require.NoError(t, j.Close())
	after, err := recordsAt(path)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}
