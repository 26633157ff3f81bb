package route

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/internal/secret"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// call is "METHOD path token model", of which the last two are optional. A GraphQL write has "mutation" for its model.
type call string

func (c call) request() (req *http.Request, size provider.Size) {
	fields := append(strings.Fields(string(c)), "", "")
	url := fields[1]
	if url[0] == '/' {
		url = "http://h" + url
	}
	req, _ = http.NewRequest(fields[0], url, nil)
	if fields[2] != "" {
		req.Header.Set("Authorization", fields[2])
	}
	return req, provider.Size{Model: fields[3], Mutation: fields[3] == "mutation"}
}

// answered tells the table of a response whose headers are "Name: value".
func (t *Table) answered(c call, headers ...string) Change {
	req, _ := c.request()
	header := http.Header{}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	t.scopes(c)
	return t.Learn(Root(req, ""), req, limit.Outcome{Readings: provider.Read(header, time.Unix(1_800_000_000, 0), nil)}, provider.DivisionOf(header))
}

func (t *Table) claims(c call) []admit.Claim {
	req, size := c.request()
	return t.Claims(nil, Root(req, ""), req, size)
}

// scopes lists a call's scopes, with the tokens a and b in place of their hashes.
func (t *Table) scopes(c call) string {
	var names []string
	for _, claim := range t.claims(c) {
		name := claim.Name.String()
		if reads := strings.Index(name, "#reads"); reads >= 0 {
			name = name[:reads] + "#reads"
		}
		names = append(names, name)
	}
	return strings.NewReplacer(secret.Hash("a"), "a", secret.Hash("b"), "b").Replace(strings.Join(names, ", "))
}

func (t *Table) quotaOf(c call) admit.Name {
	claims := t.claims(c)
	return claims[len(claims)-1].Name
}

func gitHub(resource string, remaining, reset int) []string {
	return []string{
		"X-RateLimit-Resource: " + resource, "X-RateLimit-Limit: 5000",
		"X-RateLimit-Remaining: " + strconv.Itoa(remaining), "X-RateLimit-Reset: " + strconv.Itoa(1_800_000_000+reset),
	}
}

func TestScopesFollowWhatAResponseShows(t *testing.T) {
	core, ceiling := gitHub("core", 9, 60), Config{Limits: limit.Config{MaxRate: 10}}
	signed := append(gitHub("core", 9, 60), "X-GitHub-Request-Id: 1")
	bucket := []string{"X-RateLimit-Bucket: k", "X-RateLimit-Remaining: 4", "X-RateLimit-Reset: 2"}
	discord := append(bucket[:2:2], "X-RateLimit-Reset-After: 2")
	long := strings.Repeat("m", 65)
	noryo := []string{"Noryo-RateLimit-Limit: 60", "Noryo-RateLimit-Remaining: 7"}
	openAI := []string{"X-RateLimit-Remaining-Tokens: 7", "X-RateLimit-Reset-Tokens: 1s"}
	for name, c := range map[string]struct {
		config  Config
		headers []string
		next    call
		want    string
	}{
		"nothing":                    {Config{}, nil, "GET /repos/o/r b", "h"},
		"GitHub, a read":             {Config{}, core, "GET /repos/o/r b", "h/b#all, h/b#reads, h/b#core"},
		"GitHub, a new route":        {Config{}, core, "GET /search/code a", "h/a#all, h/a#reads, h/a#?"},
		"GitHub's style, a write":    {Config{}, core, "POST /repos/o/r a", "h/a#all, h/a#core"},
		"GitHub itself, a write":     {Config{}, signed, "POST /repos/o/r a", "h/a#all, h/a#creations, h/a#core"},
		"GitHub, a mutation":         {Config{}, signed, "POST /graphql a mutation", "h/a#all, h/a#creations, h/a#?"},
		"GitHub, by its name":        {Config{}, nil, "POST https://api.github.com/graphql a", "api.github.com/a#all, api.github.com/a"},
		"GitHub, with no token":      {Config{}, nil, "POST https://api.github.com/graphql", "api.github.com, api.github.com#all"},
		"GitHub, under a ceiling":    {ceiling, core, "GET /repos/o/r a", "h, h/a#all, h/a#reads, h/a#core"},
		"the route that named it":    {Config{}, gitHub("search", 9, 60), "GET /repos/x/y a", "h/a#search"},
		"one route names a quota":    {Config{}, gitHub("search", 9, 60), "GET /items a", "h, h#?"},
		"a bucket, under a ceiling":  {ceiling, bucket, "GET /repos/channels/7 a", "h, h#k"},
		"Discord":                    {Config{}, discord, "POST /repos/webhooks/7/secret a", "h/a#all, h/a#k 7"},
		"Noryo":                      {Config{}, noryo, "GET /items b", "h/b"},
		"Noryo, under a cap":         {Config{MaxOpen: 3}, noryo, "GET /items b", "h, h/b"},
		"a model, whatever the key":  {Config{}, openAI, "POST /v1/chat b large", "h, h#large"},
		"a model that is not text":   {Config{}, openAI, "POST /v1/chat b é", "h, h#" + secret.Hash("é")},
		"a model with a control":     {Config{}, openAI, "POST /v1/chat b \x1b", "h, h#" + secret.Hash("\x1b")},
		"a very long model":          {Config{}, openAI, "POST /v1/chat b " + call(long), "h, h#" + secret.Hash(long)},
		"a model where none divides": {Config{}, noryo, "GET /items b large", "h/b"},
		"an issuer on another API":   {Config{}, noryo, "GET /v2/issuers/1/users b", "h/b"},
		"two caps":                   {Config{}, []string{`RateLimit-Policy: "c";q=8;qu="concurrent-requests", "d";q=3;qu="concurrent-requests"`}, "GET /items", "h, h#3 open"},
		"no model":                   {Config{}, openAI, "GET /v1/files b", "h"},
		"a cap on open requests":     {Config{}, []string{`RateLimit-Policy: "c";q=8;qu="concurrent-requests"`}, "GET /items", "h, h#8 open"},
	} {
		table := New(c.config)
		assert.Equal(t, c.headers != nil, table.answered("GET /repos/x/y a", c.headers...).Reroute, name)
		assert.False(t, table.answered("GET /repos/x/y a", c.headers...).Reroute, "%s, a second time", name)
		assert.Equal(t, c.want, table.scopes(c.next), name)
		var roles admit.Role
		for _, claim := range table.claims(c.next) {
			assert.Zero(t, roles&claim.Role, "%s: a role is taken twice", name)
			roles |= claim.Role
		}
		assert.Equal(t, admit.Everything, roles&admit.Everything, name)
	}
}

func TestWhatWasLearnedStaysWithItsHost(t *testing.T) {
	table := New(Config{})
	table.answered("GET /items", `RateLimit-Policy: "c";q=8;qu="concurrent-requests"`)
	assert.False(t, table.answered("GET /items", `RateLimit-Policy: "c";q=8;qu="concurrent-requests"`).Reroute)
	table.answered("GET /items", gitHub("core", 9, 60)...)
	table.answered("GET /items", "X-RateLimit-Limit-Tokens: 9", "X-RateLimit-Remaining-Tokens: 7", "X-RateLimit-Reset-Tokens: 1s")
	assert.Equal(t, "core", table.quotaOf("GET /items").Partition, "an answer that names none")
	assert.Equal(t, 8, table.servers[admit.Name{Host: "h"}].maxOpen)

	other, _ := call("GET http://other/new").request()
	assert.False(t, table.Arrive(Root(other, ""), Of(other)).Reroute)
	assert.False(t, table.answered("GET http://other/items").Reroute)
	assert.Equal(t, "other", table.scopes("GET http://other/items"))
	assert.False(t, table.Metered(Root(other, "")))
}

func TestSizeMattersWhereCostsOrModelsAreLimited(t *testing.T) {
	req, _ := call("POST /items").request()
	for name, c := range map[string]struct {
		unit     limit.Unit
		division *provider.Division
		metered  bool
	}{
		"requests": {limit.Requests, &provider.Division{}, false},
		"tokens":   {limit.AllTokens, nil, true},
		"models":   {limit.Requests, &provider.Division{ByModel: true}, true},
	} {
		table, root := New(Config{}), Root(req, "")
		table.Learn(Root(req, "another"), req, limit.Outcome{}, &provider.Division{ByModel: true})
		table.Learn(root, req, limit.Outcome{Readings: []limit.Reading{{Unit: c.unit}}}, c.division)
		assert.Equal(t, c.metered, table.Metered(root), name)
	}
}

func TestWhatANewScopeStartsWith(t *testing.T) {
	first := func(limits limit.Config, division *provider.Division) []admit.Claim {
		table := New(Config{Limits: limits})
		req, _ := call("GET /items a").request()
		table.Learn(Root(req, ""), req, limit.Outcome{}, division)
		return table.claims("GET /items a")
	}
	byKey := &provider.Division{ByCredential: true, WholeHost: true}
	guess, known := limit.RampRule{Floor: 100, Provisional: true}, limit.RampRule{Floor: 100}
	assert.Equal(t, guess, first(limit.Config{Ramp: guess}, byKey)[0].Rules.Limits.Ramp, "the default ramp moves down to it")
	assert.Len(t, first(limit.Config{Ramp: guess}, byKey), 1)
	assert.Len(t, first(limit.Config{Ramp: known}, byKey), 2, "a ramp of the user's stays above it")
	assert.Len(t, first(limit.Config{Assume: limit.Reading{Limit: 9}}, byKey), 2)

	published := first(limit.Config{}, &provider.Division{ByCredential: true, WholeHost: true, FirstAlone: true, MaxOpen: 7})
	assert.Equal(t, 7, published[0].Rules.Limits.MaxOpen)
	assert.True(t, published[1].Rules.Limits.Published.FirstAlone)
}

func TestTablesAreBounded(t *testing.T) {
	table, s := New(Config{}), &server{issuers: issuers{proven: true}}
	for n := range maxEntries + 1 {
		name := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, strconv.Itoa(n))
		req, _ := call("GET /" + name + " " + name).request()
		table.serverFor(admit.Name{Host: name})
		table.rulesFor(publishedLimit{maxOpen: n})
		s.accounts.find(name)
		s.issuers.find(req, name)
		s.partitions.learn(req, []limit.Reading{{PerEndpoint: true}})
	}
	for _, size := range []int{len(table.servers), len(table.published), len(s.accounts.byCredential), len(s.issuers.byToken), len(s.partitions.names)} {
		assert.LessOrEqual(t, size, maxEntries)
	}
	assert.Len(t, s.partitions.endpoints, maxEndpoints)
}

func TestANameOfTheUsersIsTheAccount(t *testing.T) {
	table := New(Config{})
	first, _ := call("GET /items a").request()
	second, _ := call("GET /items b").request()
	root := Root(first, "acme")
	table.Learn(root, first, limit.Outcome{Readings: []limit.Reading{{Partition: "core"}}}, &provider.Division{ByCredential: true})
	assert.Equal(t, table.Claims(nil, root, first, provider.Size{}), table.Claims(nil, root, second, provider.Size{}))
}
