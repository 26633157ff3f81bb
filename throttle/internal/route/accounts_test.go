package route

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/evenpace-go/evenpace/internal/limit"
	"github.com/evenpace-go/evenpace/internal/provider"
)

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
