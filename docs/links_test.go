package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	fenced      = regexp.MustCompile("(?s)```.*?```")
	quoted      = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)]*)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// links returns the targets of a page's links, other than those to the web.
func links(text string) (targets []string) {
	prose := quoted.ReplaceAllString(fenced.ReplaceAllString(text, ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksAndAnchorsAreFoundOutsideCode(t *testing.T) {
	const page = "# The `run` command, at 2.5x\n```sh\n# no heading [a](b)\n```\n[`c`](d.md#e), `[f](g)`, [h](https://example.com)\n"
	assert.Equal(t, []string{"the-run-command-at-25x"}, anchors(page))
	assert.Equal(t, []string{"d.md#e"}, links(page))
}

func TestLinksResolve(t *testing.T) {
	for page, text := range pages(t) {
		for _, target := range links(text) {
			file, anchor, _ := strings.Cut(target, "#")
			path := page
			if file != "" {
				path = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(path); !assert.NoError(t, err, "%s links to %s", page, target) || anchor == "" {
				continue
			}
			linked, err := os.ReadFile(path)
			assert.NoError(t, err)
			assert.Contains(t, anchors(string(linked)), anchor, "%s links to %s", page, target)
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	texts := pages(t)
	listed := links(texts["../README.md"])
	for page := range texts {
		if filepath.Dir(page) == "." {
			assert.Contains(t, listed, "docs/"+page)
		}
	}
}
