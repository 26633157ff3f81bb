package index

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIndexKeepsEveryEntryAsItGrows(t *testing.T) {
	dir := t.TempDir()
	index, err := New(dir)
	require.NoError(t, err)
	const names = pageEntries*cachedPages + 10_000
	for copies := range 2 {
		for i := range names {
			require.NoError(t, index.Update(strconv.Itoa(i), func(e Entry) Entry {
				if e.Copies != uint32(copies) {
					t.Fatalf("name %d has %+v", i, e)
				}
				return Entry{At: int64(i), Pass: 3, Copies: e.Copies + 1, Line: -i}
			}))
		}
	}
	for i := names - 1; i >= 0; i -= 7 {
		entry, err := index.Get(strconv.Itoa(i))
		require.NoError(t, err)
		require.Equal(t, Entry{At: int64(i), Pass: 3, Copies: 2, Line: -i}, entry)
	}
	entry, err := index.Get("never met")
	require.NoError(t, err)
	assert.Zero(t, entry)

	require.NoError(t, index.Close())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
