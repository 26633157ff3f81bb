package route

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
)

func TestSegments(t *testing.T) {
	for path, want := range map[string]string{
		"//api/v1/2/1.1/users//v2/api": "users # api", "/v/users": "v users", "/2024/users": "# users", "/a/b/c/d/e/f/g": "a b c d e f",
	} {
		assert.Equal(t, want, strings.Join(slices.Collect(segments(path)), " "))
	}
}

func TestPartitionsGrowOnlyWhereAnswersDisagree(t *testing.T) {
	table := New(Config{})
	inBucket := func(c call, name string) bool {
		return table.answered(c, "X-RateLimit-Bucket: "+name, "X-RateLimit-Remaining: 4", "X-RateLimit-Reset: 2").Reroute
	}
	inBucket("GET /api/v1/users/1", "users")
	assert.Equal(t, "users", table.quotaOf("PUT /v2/users/2/avatar").Partition)
	inBucket("PUT /users/2/avatar", "avatars")
	for range maxDepth {
		inBucket("GET /users/1", "users")
		inBucket("PUT /users/2/avatar", "avatars")
	}
	assert.Equal(t, "users", table.quotaOf("GET /users/3").Partition)
	assert.Equal(t, "avatars", table.quotaOf("PUT /users/3/avatar").Partition)

	for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
		assert.True(t, inBucket(call("GET /"+string(letter)), string(letter)), "a new route is no flip")
	}

	reroutes := 0
	for n := range 1000 {
		if inBucket("GET /fickle", strconv.Itoa(n)) {
			reroutes++
		}
	}
	assert.LessOrEqual(t, reroutes, maxFlips+2, "a server that goes by something unseen")
}

func TestUnnamedEndpoints(t *testing.T) {
	table := New(Config{})
	for c, size := range map[call]string{"GET /2/users/by/ann": "900", "GET /2/tweets/7": "900"} {
		table.answered(c, "X-Rate-Limit-Limit: "+size, "X-Rate-Limit-Remaining: 4", "X-Rate-Limit-Reset: 2")
	}
	assert.Equal(t, table.quotaOf("GET /2/users/by/ann"), table.quotaOf("GET /2/users/by/bob"))
	assert.NotEqual(t, table.quotaOf("GET /2/users/by/ann"), table.quotaOf("GET /2/tweets/7"))
	table.answered("GET /2/users/7/followers", "X-Rate-Limit-Limit: 15", "X-Rate-Limit-Remaining: 4", "X-Rate-Limit-Reset: 2")
	assert.NotEqual(t, table.quotaOf("GET /2/users/by/ann"), table.quotaOf("GET /2/users/8/followers"))
}

func TestEndpointsThatStateOnlyARate(t *testing.T) {
	var p partitions
	req, _ := call("GET /orders").request()
	at := func(rate float64) string { return p.nameIn(req, []limit.Reading{{PerEndpoint: true, Rate: rate}}) }
	assert.NotEqual(t, at(0.5), at(0.0055))
}

func TestPartitionKeys(t *testing.T) {
	table := New(Config{})
	for c, key := range map[call]string{"GET /items a": ":YW5u:", "GET /items b": ":Ym9i:", "GET /items rotated": ":YW5u:"} {
		table.answered(c, `RateLimit: "p";r=4;t=2`, `RateLimit-Policy: "p";q=9;w=5;pk=`+key)
	}
	assert.NotEqual(t, table.quotaOf("GET /items a"), table.quotaOf("GET /items b"))
	assert.Equal(t, table.quotaOf("GET /items a"), table.quotaOf("GET /items rotated"))
	assert.NotContains(t, table.scopes("GET /items a"), "ann")
	assert.False(t, table.answered("GET /items a", `RateLimit: "p";r=4;t=2, "q";r=4;t=2`,
		`RateLimit-Policy: "p";q=9;w=5;pk=:YW5u:, "q";q=90;w=60;pk=:YW5u:`).Reroute, "a second policy under the same key")
}
