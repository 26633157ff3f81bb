package provider

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGitHubEndpoints(t *testing.T) {
	seen := map[string]string{}
	for _, same := range [][]string{
		{"/repos/a/b/issues/1", "/api/v3/repos/c/d/issues/22"},
		{"/repos/a/b/issues", "/repos/c/d/issues"},
		{"/repos/a/b/issues/1/comments", "/repos/c/d/issues/2/comments/"},
		{"/repos/a/b/contents/README.md", "/repos/a/b/contents/2026/notes.txt"},
		{"/repos/a/b/commits/abcdef", "/repos/a/b/commits/123456"},
		{"/users/ann", "/users/bob"},
		{"/users/ann/repos", "/users/bob/repos"},
		{"/search/code"},
		{"/search/issues"},
	} {
		endpoint := gitHubEndpoint(same[0])
		assert.Empty(t, seen[endpoint], same[0])
		seen[endpoint] = same[0]
		for _, path := range same {
			assert.Equal(t, endpoint, gitHubEndpoint(path), path)
		}
	}
}
