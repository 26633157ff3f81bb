package scratch

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADraftReplacesItsTargetOnlyWhenCommitted(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(target, []byte("old"), 0o644))
	require.NoError(t, os.Symlink(target, link))

	for _, want := range []string{"old", "new"} {
		draft, err := NewDraft(link)
		require.NoError(t, err)
		_, err = draft.WriteString("new")
		require.NoError(t, err)
		if want == "new" {
			require.NoError(t, draft.Commit())
		}
		draft.Discard()

		content, err := os.ReadFile(target)
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Len(t, files, 2)
	}
	info, err := os.Stat(target)
	require.NoError(t, err)
	assert.Zero(t, info.Mode()&0o077, "it is private")
}

func TestDraftsOfOneFileDoNotMeetAndAbandonedOnesGo(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	var drafts [3]*Draft
	for i := range drafts {
		var err error
		drafts[i], err = NewDraft(target)
		require.NoError(t, err)
		defer drafts[i].Discard()
		if i == 0 {
			require.NoError(t, os.Chtimes(drafts[0].Name(), time.Time{}, time.Now().Add(-2*abandonedAfter)))
		}
	}
	assert.NoFileExists(t, drafts[0].Name())
	assert.NoError(t, drafts[1].Commit())
	assert.NoError(t, drafts[2].Commit())
}
