package scratch

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	left := func() []os.DirEntry {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		return entries
	}
	file, err := NewFile(dir)
	require.NoError(t, err)
	_, err = file.WriteString("rows")
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		require.Empty(t, left(), "a kill would leave the file")
	}
	require.NoError(t, file.Close())
	require.Empty(t, left())
}
