package filestore

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/throttle"
	"github.com/evenpace-go/evenpace/throttle/internal/storetest"
)

const day = 24 * time.Hour

func open(t *testing.T, dir string) *Store {
	store, err := New(dir)
	require.NoError(t, err)
	return store
}

func put(t *testing.T, store *Store, key, state string, ttl time.Duration) {
	require.NoError(t, store.Update(t.Context(), key, ttl, func(time.Time, []byte) ([]byte, error) { return []byte(state), nil }))
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) throttle.Store { return open(t, t.TempDir()) })
}

// strangers share nothing but the folder, as processes do.
type strangers string

func (dir strangers) Update(ctx context.Context, key string, ttl time.Duration, change func(time.Time, []byte) ([]byte, error)) error {
	store, err := New(string(dir))
	if err != nil {
		return err
	}
	return store.Update(ctx, key, ttl, change)
}

func TestContract(t *testing.T) {
	storetest.Contract(t, open(t, t.TempDir()))
	storetest.Contract(t, strangers(t.TempDir()))
}

func TestFormat1(t *testing.T) {
	// Virtual time starts on 1 January 2000, a day before the fixture expires.
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
		assert.Equal(t, `{"kept":true}`+"\n", storetest.Peek(t, open(t, dir), "format 1"))

		fixture, err := os.ReadFile(filepath.Join("testdata", fileName("format 1")))
		require.NoError(t, err)
		assert.Equal(t, fixture, encode([]byte(`{"kept":true}`+"\n"), time.Now().Add(day)))
	})
}

func TestEachUpdateSetsItsOwnLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t, t.TempDir())
		put(t, store, "long", "x", 30*day)
		put(t, store, "short", "x", 30*day)
		put(t, store, "short", "x", time.Minute)
		time.Sleep(29 * day)
		put(t, store, "other", "x", time.Minute)
		assert.Empty(t, storetest.Peek(t, store, "short"))
		assert.Equal(t, "x", storetest.Peek(t, store, "long"))
		time.Sleep(2 * day)
		assert.Empty(t, storetest.Peek(t, store, "long"))
	})
}

func TestOnlyOurOwnExpiredFilesAreRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		store := open(t, dir)
		for i := range 3 * sweepStep {
			put(t, store, strconv.Itoa(i), "x", time.Minute)
		}
		newer := fileName("newer")
		for _, name := range []string{"notes.state", newer} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("evenpace-state 2\n"), 0o600))
		}
		time.Sleep(sweepEvery)
		for range 4 {
			put(t, store, "live", "x", time.Minute)
		}
		assert.ErrorContains(t, store.Update(t.Context(), "newer", day, storetest.Increment), "has format 2")

		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		assert.ElementsMatch(t, []string{lockName, fileName("live"), newer, "notes.state"}, names)
	})
}

func TestADamagedFileIsAsGoodAsNone(t *testing.T) {
	store := open(t, t.TempDir())
	whole := encode([]byte("12345"), time.Now().Add(day))
	for length := range len(whole) {
		require.NoError(t, os.WriteFile(filepath.Join(store.dir, fileName("key")), whole[:length], 0o600))
		assert.Empty(t, storetest.Peek(t, store, "key"))
	}
}

func TestFilesArePrivateEvenAfterTheFolderIsRemoved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "a", "b")
	store := open(t, dir)
	for range 2 {
		put(t, store, "../key", "x", day)
		for name, want := range map[string]os.FileMode{".": 0o700, lockName: 0o600, fileName("../key"): 0o600} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Equal(t, want, info.Mode().Perm(), name)
		}
		require.NoError(t, os.RemoveAll(dir))
	}
}

func TestAStoppedHolderOfTheLockDoesNotOutlastTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := open(t, t.TempDir())
		holder := flock.New(filepath.Join(store.dir, lockName))
		require.NoError(t, holder.Lock())
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, store.Update(ctx, "key", day, storetest.Increment), context.DeadlineExceeded)
		require.NoError(t, holder.Unlock())
		put(t, store, "key", "x", day)
	})
}

func TestAnUnusableFolderIsAnErrorAtOnce(t *testing.T) {
	for _, dir := range []string{"", "filestore.go"} {
		_, err := New(dir)
		assert.Error(t, err, dir)
	}
}
