package route

import (
	"net/http"
	"slices"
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

func TestATokenJoinsTheAccountWhoseBalanceItContinues(t *testing.T) {
	for name, c := range map[string]struct {
		answers, remaining, reset int
		joins                     bool
	}{
		"the next token":        {established, 3195, 900, true},
		"another user's":        {established, 4999, 900, false},
		"another window":        {established, 3195, 901, false},
		"a far lower balance":   {established, 1000, 900, false},
		"started alongside one": {1, 3195, 900, false},
	} {
		table := New(Config{})
		for range c.answers {
			table.answered("GET /items a", gitHub("core", 3200, 900)...)
		}
		table.answered("GET /items a", gitHub("core", 3350, 900)...) // a slow answer
		assert.Equal(t, c.joins, table.answered("GET /items b", gitHub("core", c.remaining, c.reset)...).Reroute, name)
		assert.Equal(t, c.joins, table.scopes("GET /items a") == table.scopes("GET /items b"), name)
	}
}

func TestOnlyTokensThatRotateJoin(t *testing.T) {
	for _, rotates := range []bool{true, false} {
		table, division := New(Config{}), &provider.Division{ByCredential: true, Rotates: rotates}
		learn := func(c call, readings ...limit.Reading) bool {
			req, _ := c.request()
			return table.Learn(Root(req, ""), req, limit.Outcome{Readings: readings}, division).Reroute
		}
		learn("GET /items a")
		for range established {
			learn("GET /items a", limit.Reading{Remaining: 50, ResetAt: 900})
		}
		assert.Equal(t, rotates, learn("GET /items b", limit.Reading{Remaining: 49, ResetAt: 900}))
	}
}

func TestWhatContinuesABalance(t *testing.T) {
	last := limit.Reading{Partition: "core", Limit: 5000, Remaining: 50, ResetAt: 900}
	follows := func(fingerprint string, change func(last, next *limit.Reading)) bool {
		var a accounts
		last, next := last, last
		next.Remaining--
		change(&last, &next)
		early := last
		early.Remaining = 4000
		a.learn("first", early)
		for range established {
			a.learn("first", last)
		}
		joined := a.learn(fingerprint, next)
		assert.False(t, a.learn(fingerprint, next), "only a first answer tells")
		return joined
	}
	assert.True(t, follows("next", func(_, _ *limit.Reading) {}))
	assert.True(t, follows("next", func(last, next *limit.Reading) { last.Remaining, next.Remaining = 0, 0 }), "both spent")
	assert.False(t, follows("", func(_, _ *limit.Reading) {}), "no credential")
	assert.False(t, follows("next", func(last, next *limit.Reading) { last.ResetAt, next.ResetAt = 0, 0 }), "no reset to compare")
	assert.False(t, follows("next", func(_, next *limit.Reading) { next.Partition = "search" }))
	assert.False(t, follows("next", func(_, next *limit.Reading) { next.Limit = 60 }))
}

func TestSegments(t *testing.T) {
	for path, want := range map[string]string{
		"//api/v1/2/1.1/users//v2/api": "users # api", "/v/users": "v users", "/2024/users": "# users", "/a/b/c/d/e/f/g": "a b c d e f",
	} {
		assert.Equal(t, want, strings.Join(slices.Collect(segments(path)), " "))
	}
}

func TestAPathWithNoIssuerGoesByItsToken(t *testing.T) {
	table := New(Config{PerIssuer: true})
	table.scopes("GET /v2/issuers/1/users a")
	assert.Equal(t, "h/1", table.scopes("GET /v2/files b"), "while there is only one")
	table.scopes("GET /v2/issuers/2/users b")
	table.scopes("GET /v2/issuers/1/users")
	assert.Equal(t, "h/1", table.scopes("GET /v2/files a"))
	assert.Equal(t, "h/2", table.scopes("GET /v2/files b"))
	assert.Equal(t, "h", table.scopes("GET /v2/files"))

	req, _ := call("GET /v2/issuers/1/users").request()
	assert.Equal(t, Root(req, "acme"), table.Claims(nil, Root(req, "acme"), req, provider.Size{})[0].Name, "a name of the user's wins")
}

func TestKardsRefusalPartsTheIssuersOnce(t *testing.T) {
	table := New(Config{})
	req, _ := call("GET /v2/issuers/1/users").request()
	refuse := func(ramped bool) bool {
		return table.Learn(Root(req, ""), req, limit.Outcome{Result: limit.Refused, Ramped: ramped}, nil).Reroute
	}
	table.scopes("GET /v2/issuers/1/users")
	table.scopes("GET /v2/issuers/2/users")
	assert.Equal(t, []bool{false, true, false}, []bool{refuse(false), refuse(true), refuse(true)})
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

func TestIssuersDivideOnlyKard(t *testing.T) {
	rate := limit.Config{Rate: 10, Burst: 1}
	for name, c := range map[string]struct {
		config   Config
		host     string
		ramped   bool
		one, two string
	}{
		"the profile":          {Config{PerIssuer: true, Limits: rate}, "h", false, "h/1", "h/2"},
		"a known ramp":         {Config{Limits: limit.Config{Ramp: limit.RampRule{Floor: 100}}}, "h", false, "h/1", "h/2"},
		"the profile, capped":  {Config{PerIssuer: true, MaxOpen: 3}, "h", false, "h#open, h/1", "h#open, h/2"},
		"Kard's host":          {Config{}, "x.getkard.com", false, "x.getkard.com/1", "x.getkard.com/2"},
		"Kard's refusal":       {Config{}, "h", true, "h/1", "h/2"},
		"another host":         {Config{}, "h", false, "h/1", "h/1"},
		"another host, a rate": {Config{Limits: rate}, "h", false, "h", "h"},
	} {
		table := New(c.config)
		one, two := call("GET http://"+c.host+"/v2/issuers/1/users a"), call("POST http://"+c.host+"/v2/auth/issuers/2/users b")
		if req, _ := one.request(); c.ramped {
			table.Learn(Root(req, ""), req, limit.Outcome{Result: limit.Refused, Ramped: true}, nil)
		}
		assert.Equal(t, []string{c.one, c.two}, []string{table.scopes(one), table.scopes(two)}, name)
	}
}
