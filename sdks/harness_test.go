// Package sdks_test runs the recipes of docs/sdks.md under the real SDKs,
// against this project's imitations of their servers, in virtual time. It is a
// module of its own so that users do not inherit the SDKs.
package sdks_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/evenpace-go/evenpace/client"
	"github.com/evenpace-go/evenpace/internal/testserver"
)

func virtually(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// over gives a recipe a client.New whose requests reach server, whatever their host.
func over(server http.Handler) factory { return factory{testserver.Direct{Handler: server}} }

type factory struct{ base http.RoundTripper }

func (f factory) New(opts ...client.Option) (*http.Client, error) {
	return client.Wrap(&http.Client{Transport: f.base}, opts...)
}

// together makes every call at once, and returns how many failed.
func together(t *testing.T, calls int, call func(n int) error) int {
	var failed atomic.Int64
	var running sync.WaitGroup
	for n := range calls {
		running.Go(func() {
			if err := call(n); err != nil && failed.Add(1) == 1 {
				t.Log("first error:", err)
			}
		})
	}
	running.Wait()
	return int(failed.Load())
}

// job is together, with a report of what server saw.
func job(t *testing.T, server *testserver.Server, calls int, call func(n int) error) int {
	started := time.Now()
	failed := together(t, calls, call)
	t.Logf("%d of %d calls failed, in %v; the server saw %+v", failed, calls, time.Since(started).Round(time.Second), server.Stats())
	return failed
}

func TestTheManualShowsTheRecipesThatRunHere(t *testing.T) {
	// A recipe differs from the manual only in whose New it calls, and in how it passes on an error.
	plain := func(code string) string {
		code = strings.NewReplacer("paced.New(", "client.New(", "require.NoError(t, err)", "if err != nil { return err }").Replace(code)
		return strings.Join(strings.Fields(code), " ")
	}
	var tested string
	files, err := filepath.Glob("*_test.go")
	require.NoError(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		tested += plain(string(source))
	}
	page, err := os.ReadFile("../docs/sdks.md")
	require.NoError(t, err)
	recipes := regexp.MustCompile("(?s)```go recipe\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, recipes, 8)
	for _, recipe := range recipes {
		assert.True(t, strings.Contains(tested, plain(recipe[1])), "no test runs:\n%s", recipe[1])
	}
}
