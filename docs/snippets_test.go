// Package docs checks the manual.
package docs

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/evenpace-go/evenpace/"

// importable lists the packages that a snippet may use without importing them.
var importable = []string{
	"context", "encoding/json", "errors", "fmt", "log", "log/slog", "net/http", "os", "strconv", "strings", "time",
	module + "batch", module + "client", module + "idempotency", module + "otelpace", module + "retry",
	module + "throttle", module + "throttle/redisstore", module + "throttle/filestore", "golang.org/x/oauth2", "golang.org/x/oauth2/clientcredentials",
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp", "github.com/redis/go-redis/v9",
	module + "batch/pgjournal", module + "throttle/pgstore", module + "evenpacetest", "github.com/jackc/pgx/v5/pgxpool", "testing", "testing/synctest",
}

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob("*.md")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, name := range append(names, "../README.md", "../CONTRIBUTING.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(name)
		require.NoError(t, err)
		texts[name] = string(text)
	}
	return texts
}

// program makes a package of a snippet. None is main, since linking each would take most of the time.
func program(page, snippet string) string {
	if rest, whole := strings.CutPrefix(snippet, "package main"); whole {
		return "//line " + page + ":1\npackage snippet" + rest
	}
	source := "package snippet\n"
	body := "func _(ctx context.Context, hc *http.Client) error {\n//line " + page + ":1\n" + snippet + "return nil\n}\n"
	code := regexp.MustCompile(`\s// .*`).ReplaceAllString(body, "")
	for _, imported := range importable {
		name := strings.TrimPrefix(path.Base(strings.TrimSuffix(imported, "/v9")), "go-")
		if regexp.MustCompile(`\b` + name + `\.[A-Z]`).MatchString(code) {
			source += fmt.Sprintf("import %q\n", imported)
		}
	}
	return source + body
}

func TestSnippetsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	requireCompiles(t, pages(t))
}

var releases = flag.String("releases", "", "commits, with commas between, whose manuals' snippets must still compile")

// A program that follows a release's manual must keep working.
func TestReleasedSnippetsCompile(t *testing.T) {
	if *releases == "" {
		t.Skip("needs -releases, and the repository's history")
	}
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", ".."}, args...)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	// A recipe makes a client, and then hands it to an SDK that this module does not import.
	recipe := regexp.MustCompile("(?s)```go recipe\n(.*?\n}\n).*?```")
	texts := map[string]string{}
	for release := range strings.SplitSeq(*releases, ",") {
		for name := range strings.FieldsSeq(git("ls-tree", "--name-only", release, "README.md", "docs/")) {
			if path.Ext(name) == ".md" {
				texts[release+"/"+name] = recipe.ReplaceAllString(git("show", release+":"+name), "```go\n{\n${1}_ = hc\n}\n```")
			}
		}
	}
	requireCompiles(t, texts)
}

func requireCompiles(t *testing.T, texts map[string]string) {
	scratch, replace := t.TempDir(), map[string]string{}
	var packages []string
	for page, text := range texts {
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			name := fmt.Sprint("snippet", len(packages))
			file := filepath.Join(scratch, name+".go")
			require.NoError(t, os.WriteFile(file, []byte(program(page, match[1])), 0o600))
			packages, replace[filepath.Join(name, "main.go")] = append(packages, "./"+name), file
		}
	}
	require.NotEmpty(t, packages)
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	require.NoError(t, err)
	overlayFile := filepath.Join(scratch, "overlay.json")
	require.NoError(t, os.WriteFile(overlayFile, overlay, 0o600))
	output, err := exec.Command("go", append([]string{"build", "-overlay", overlayFile}, packages...)...).CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
