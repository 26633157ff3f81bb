package route

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/throttle/internal/admit"
)

// blamed plays some requests, one for each letter, on the route of that name. A
// capital is refused. It returns the routes that end with a scope of their own.
func blamed(config Config, letters string) (apart string) {
	table, root := New(config), admit.Name{Host: "api.test"}
	request := func(letter rune) *http.Request {
		return &http.Request{URL: &url.URL{Host: root.Host, Path: "/" + strings.ToLower(string(letter)) + "/17"}}
	}
	for _, letter := range letters {
		outcome := limit.Outcome{Succeeded: true}
		if letter < 'a' {
			outcome = limit.Outcome{Result: limit.Refused}
		}
		table.Arrive(root, request(letter))
		table.Learn(root, request(letter), outcome, nil)
	}
	for _, letter := range "abc" {
		if len(table.Claims(nil, root, request(letter), "")) > 1 {
			apart += string(letter)
		}
	}
	return apart
}

func TestBlame(t *testing.T) {
	acquitted := strings.Repeat("b", acquittal)
	for name, row := range map[string]struct{ played, apart string }{
		"one refusal blames nothing":                {"baA", ""},
		"the only route is the host":                {"aAAAAAA", ""},
		"refusals that spare a route":               {"baAA", "a"},
		"a route that comes during another's pause": {"aAAb", "a"},
		"refusals on every route":                   {"abABABABAB", ""},
		"a trial that fails":                        {"baAAB", ""},
		"puts the next off":                         {"baAABAAAA", ""},
		"but not for ever":                          {"baAABAA" + strings.Repeat("b", firstRecess), "a"},
		"a trial that has passed stands":            {"baAA" + acquitted + "B", "a"},
		"two slow routes beside a fast one":         {"cabABAB", "ab"},
	} {
		assert.Equal(t, row.apart, blamed(Config{}, row.played), name)
	}
	assert.Empty(t, blamed(Config{Shared: true}, "baAA"), "in a store")
}

func TestIdsDoNotMakeARoute(t *testing.T) {
	at := func(path string) routeID { return routeOf(&http.Request{URL: &url.URL{Path: path}}) }
	assert.Equal(t, at("/users/17/cards"), at("/users/u_9f/cards"))
	assert.NotEqual(t, at("/users/17/cards"), at("/users/17/orders"))
}
