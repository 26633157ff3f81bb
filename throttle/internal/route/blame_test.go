package route

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// blamed plays some requests, one for each letter, on the route of that name. A
// capital is refused. It returns the routes that end with a scope of their own.
func blamed(config Config, letters string) string {
	return New(config).blamed(letters, limit.Outcome{Result: limit.Refused})
}

func (t *Table) blamed(letters string, refusal limit.Outcome) (apart string) {
	root := admit.Name{Host: "api.test"}
	request := func(letter rune) *http.Request {
		return &http.Request{URL: &url.URL{Host: root.Host, Path: "/" + strings.ToLower(string(letter)) + "/17"}}
	}
	for _, letter := range letters {
		outcome := limit.Outcome{Succeeded: true}
		if letter < 'a' {
			outcome = refusal
		}
		t.Arrive(root, Of(request(letter)))
		t.Learn(root, request(letter), outcome, nil)
	}
	for _, letter := range "abc" {
		if len(t.Claims(nil, root, request(letter), provider.Size{})) > 1 {
			apart += string(letter)
		}
	}
	return apart
}

func TestBlame(t *testing.T) {
	acquitted, again := strings.Repeat("b", acquittal), strings.Repeat("b", firstRecess)+"AA"
	for name, row := range map[string]struct{ played, apart string }{
		"one refusal blames nothing":                 {"baA", ""},
		"the only route is the host":                 {"aAAAAAA", ""},
		"refusals that spare a route":                {"baAA", "a"},
		"a route that comes during another's pause":  {"aAAb", "a"},
		"refusals on every route":                    {"abABABABAB", ""},
		"a trial that fails":                         {"baAAB", ""},
		"puts the next off":                          {"baAABAAAA", ""},
		"but not for ever":                           {"baAABAA" + strings.Repeat("b", firstRecess), "a"},
		"a trial that has passed stands":             {"baAA" + acquitted + "B", "a"},
		"a route's own refusals end no trial":        {"baAAAAA", "a"},
		"a second failure puts it off for longer":    {"baAAB" + again + "B" + again, ""},
		"after the last, the limit is the host's":    {"baAAB" + strings.Repeat(strings.Repeat("b", firstRecess<<(2*lastTrial))+"AAB", lastTrial-1) + strings.Repeat("b", firstRecess<<(2*lastTrial)) + "AA", ""},
		"answers while it is open too prove nothing": {"baAAa" + acquitted + "B", ""},
		"nor do its refusals once it has passed":     {"baAA" + acquitted + "AAAB", "a"},
		"two slow routes beside a fast one":          {"cabABAB", "ab"},
	} {
		assert.Equal(t, row.apart, blamed(Config{}, row.played), name)
	}
	assert.Empty(t, blamed(Config{Shared: true}, "baAA"), "in a store")
}

func TestOnlyAnUnexplainedRefusalIsARoutes(t *testing.T) {
	assert.Equal(t, "a", New(Config{}).blamed("baAA", limit.Outcome{Failed: true, Overloaded: true}), "a bare 503")
	for name, refusal := range map[string]limit.Outcome{
		"a stated quota's": {Readings: []limit.Reading{{Limit: 9}}}, "the account's": {BindsScope: true}, "a ramp's": {Ramped: true},
	} {
		refusal.Result = limit.Refused
		assert.Empty(t, New(Config{}).blamed("baAA", refusal), name)
	}
	for name, divide := range map[string]func(*server){
		"a provider": func(s *server) { s.division = &provider.Division{} },
		"partitions": func(s *server) { s.partitions.names = map[uint64]string{} },
		"an issuer":  func(s *server) { s.issuers.only = "1" },
	} {
		table := New(Config{})
		table.blamed("aAA", limit.Outcome{Result: limit.Refused})
		s := table.servers[admit.Name{Host: "api.test"}]
		divide(s)
		table.blamed("bAA", limit.Outcome{Result: limit.Refused})
		assert.Empty(t, s.blame.apart, "on a host divided by %s", name)
	}
}

func TestEachRouteSetApartHasItsOwnScope(t *testing.T) {
	root, inUse, scopes := admit.Name{Host: "api.test"}, &routesInUse{}, map[admit.Name]bool{}
	inUse[1].Store(1)
	var b blame
	for route := range ID(2 * maxApart) {
		b.latest = []ID{route, route}
		if change := b.try(root, inUse); change.Reroute {
			scopes[change.To] = true
		}
	}
	assert.Len(t, scopes, maxApart)
}

func TestIdsDoNotMakeARoute(t *testing.T) {
	at := func(path string) ID { return Of(&http.Request{URL: &url.URL{Path: path}}) }
	assert.Equal(t, at("/users/17/cards"), at("/users/u_9f/cards"))
	assert.NotEqual(t, at("/users/17/cards"), at("/users/17/orders"))
	assert.NotEqual(t, at("/users.list"), at("/users.info"))
	assert.NotEqual(t, at("/a/b"), at("/ab"))

	kind := func(c call) uint64 { req, _ := c.request(); return Of(req).Kind(req) }
	assert.NotEqual(t, kind("GET /users"), kind("PUT /users"))
	assert.NotEqual(t, kind("GET /users"), kind("GET http://other/users"))
}
